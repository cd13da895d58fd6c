"""Print the prose in the docstrings of the installed Python, NumPy and SciPy, one paragraph per line."""

import importlib.util
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

EXCLUDED_DIRECTORIES = {"test", "tests", "site-packages", "dist-packages", "idle_test"}


def iter_source_files() -> Iterator[Path]:
    packages = (importlib.util.find_spec(name) for name in ("numpy", "scipy"))
    roots = [
        Path(sysconfig.get_path("stdlib")),
        *(Path(spec.origin).parent for spec in packages if spec and spec.origin),
    ]
    for root in roots:
        yield from (
            path for path in sorted(root.rglob("*.py")) if EXCLUDED_DIRECTORIES.isdisjoint(path.relative_to(root).parts)
        )


def iter_paragraphs(source: str) -> Iterator[str]:
    for docstring in re.findall(r'"""(.*?)"""', source, re.DOTALL):
        for paragraph in re.split(r"\n\s*\n", docstring):
            if ">>>" not in paragraph and ".. [" not in paragraph:  # Skip doctests and citations.
                yield " ".join(paragraph.split())


def main() -> None:
    unique_paragraphs = dict.fromkeys(
        text for path in iter_source_files() for text in iter_paragraphs(path.read_text("utf-8", "replace"))
    )
    sys.stdout.buffer.write("".join(f"{text}\n" for text in unique_paragraphs if text).encode())


if __name__ == "__main__":
    main()
