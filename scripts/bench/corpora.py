"""Generate benchmark corpora of a given size and type, and synthetic test sets for any vocabulary."""

import sysconfig
from pathlib import Path

import numpy as np
from harness import Bench

MB = 10**6
TEXTS = {
    "English": "english",
    "Chinese": "chinese",
    "source code": "code",
    "one line": "line",
    "three-token lines": "triples",
    "flat ids": "flat",
}
CONTAINERS = {"gzip": "english.gz", "xz": "english.xz", "pipe": "<(cat english)", "10,000 files": "files"}


def write_corpora(bench: Bench, megabytes: int) -> None:
    """Write the files listed in TEXTS and CONTAINERS, each with about `megabytes` MB of text."""
    sources = (path.read_text("utf-8", "replace") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*/*.py")))
    (bench.work_directory / "python.txt").write_text("".join(sources).replace("\0", ""), "utf-8")
    grow_corpus(bench, bench.data_directory / "english.txt", "english", megabytes)
    grow_corpus(bench, bench.data_directory / "chinese.txt", "chinese", megabytes)
    grow_corpus(bench, bench.work_directory / "python.txt", "code", megabytes)
    write_flat_ids(bench.work_directory / "flat", megabytes)
    bench.run_command("tr '\\n' ' ' < english > line; tr ' ' '\\n' < english | paste -d ' ' - - - > triples")
    bench.run_command("gzip -1 < english > english.gz; xz -0 -T0 < english > english.xz")
    bench.run_command("mkdir files; split -a 5 -n l/10000 english files/")


def grow_corpus(bench: Bench, source: Path, name: str, megabytes: int) -> None:
    copies = 2 * megabytes * MB // source.stat().st_size + 1  # 2x margin, since indentation is dropped.
    (bench.work_directory / "source").symlink_to(source)
    grow_command = f'python "$SCRIPTS/grow_corpus.py" source {copies} - 2> /dev/null'
    drop_invalid_utf8 = "iconv -c -f utf-8 -t utf-8"
    bench.run_command(
        f"{grow_command} | head -c {megabytes * MB} | {drop_invalid_utf8} > {name} || test -s {name}; rm source"
    )


def write_flat_ids(path: Path, megabytes: int) -> None:
    """Write lines of 20 uniformly sampled ids. Each id occurs about 15 times, up to 2 million distinct ids."""
    generator, vocab_size = np.random.default_rng(0), min(8_000 * megabytes, 2 * 10**6)
    with path.open("w") as file:
        for _ in range(megabytes):
            ids = generator.integers(10**6, 10**6 + vocab_size, (MB // 160, 20))
            file.write("".join(" ".join(map(str, line)) + "\n" for line in ids.tolist()))


def write_test_sets(bench: Bench) -> None:
    """Write `similarities`, `analogies` and `queries` from random frequent entries of `words`, for timing only."""
    words = [
        word for word in bench.run_command("head -n 3000 words | cut -d ' ' -f 1").output.split() if word.isalnum()
    ][:500]
    generator = np.random.default_rng(0)
    files = {
        "similarities": (f"{' '.join(generator.choice(words, 2))} {score}" for score in range(3_000)),
        "analogies": (" ".join(generator.choice(words, 4)) for _ in range(10_000)),
        "queries": generator.choice(words, 500),
    }
    for name, lines in files.items():
        (bench.work_directory / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
