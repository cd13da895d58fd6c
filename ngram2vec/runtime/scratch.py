"""A named temporary directory for files that other processes must open."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# The script deletes the directory after it reads a line or EOF; EOF arrives however the parent process exits.
# It retries once, in case another process created a file during the deletion.
CLEANUP_SCRIPT = 'trap "" INT TERM HUP; read -r _; rm -rf -- "$0" || { sleep 2; rm -rf -- "$0"; }'


@contextlib.contextmanager
def create_scratch_directory(parent: str) -> Iterator[Path]:
    """Yield a new directory in `parent`. It is deleted when the block exits, or when this process is killed."""
    directory = Path(tempfile.mkdtemp(prefix=".ngram2vec-", dir=parent)).absolute()
    with subprocess.Popen(
        ["/bin/sh", "-c", CLEANUP_SCRIPT, directory],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as cleanup_process:
        try:
            yield directory
        finally:
            cleanup_process.communicate(b"\n")  # A forked child may keep the pipe open and prevent EOF.
