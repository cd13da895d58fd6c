"""The files of a corpus, with archives expanded like directories, and the files that are skipped."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ngram2vec.corpus.readers.names import get_relative_path
from ngram2vec.formats.manifest import LOCK_NAME
from ngram2vec.runtime import archives, inputs
from ngram2vec.runtime.archives import ArchiveMember
from ngram2vec.runtime.errors import DataError

DOCUMENTATION_NAME = re.compile(
    r"(read_?me|licen[cs]e|copying|changelog)([-_.][a-z]{2})?(\.(txt|md|rst|html?))?|citation\.cff|(md5|sha\d+)sums",
    re.IGNORECASE,
)
MAX_DOCUMENTATION_FILES = 10  # if there are more, and they are the majority, they are the corpus
MAX_LISTED_NAMES = 3
HIDDEN = "hidden"


class ListedFile(NamedTuple):
    path: str  # for a member, the path of its archive followed by its name
    member: ArchiveMember | None = None


@dataclass
class FileListing:
    root: str  # the directory to which the fields `file` and `folder` are relative
    files: list[ListedFile] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)  # relative paths by reason

    @classmethod
    def from_path(cls, path: str) -> FileListing:
        """List a file, a pipe, a directory or an archive, without hidden files, links in archives and documentation."""
        listing = cls(path)
        is_directory = path != "-" and os.path.isdir(path)
        listing.files = list(listing._iter_directory(path)) if is_directory else [ListedFile(path)]
        listing._skip_documentation()
        if all(archives.is_archive(file.path) and not inputs.is_pipe(file.path) for file in listing.files):
            listing.files = [member for file in listing.files for member in listing._list_archive(file.path)]
            listing._skip_documentation()
            if not is_directory:
                listing._enter_top_directory()
        if is_directory or any(file.member for file in listing.files):
            listing.skip_files("an archive within the corpus; give its own path to read it", archives.is_archive)
            listing.skip_files("a job marker", lambda path: os.path.basename(path) == "_SUCCESS")
        return listing

    def skip_files(self, reason: str, is_skipped: Callable[[str], object]) -> None:
        """Skip the files whose relative path satisfies `is_skipped`."""
        files, self.files = self.files, []
        for file in files:
            if is_skipped(self.get_relative_path(file.path)):
                self._add_skipped(reason, file.path)
            else:
                self.files.append(file)

    def get_relative_path(self, path: str) -> str:
        return get_relative_path(path, self.root)

    def describe_skipped(self) -> list[str]:
        return [f"{format_names(paths)}: {reason}" for reason, paths in self.skipped.items()]

    def check_not_empty(self) -> None:
        if self.skipped and not self.files:
            raise DataError(f"{self.root}: the corpus is empty; skipped {'; '.join(self.describe_skipped())}")

    def _add_skipped(self, reason: str, path: str) -> None:
        self.skipped.setdefault(reason, []).append(self.get_relative_path(path))

    def _iter_directory(self, path: str) -> Iterator[ListedFile]:
        with os.scandir(path) as entries:
            sorted_entries = sorted(entries, key=lambda entry: entry.name)
        for entry in sorted_entries:
            if entry.name == LOCK_NAME:
                continue
            if entry.name.startswith("."):
                self._add_skipped(HIDDEN, entry.path)
            elif entry.is_dir():
                yield from self._iter_directory(entry.path)
            else:
                yield ListedFile(entry.path)

    def _list_archive(self, archive_path: str) -> list[ListedFile]:
        files: dict[str, ListedFile] = {}
        for member in archives.list_members(archive_path):
            parts = [part for part in member.name.split("/") if part not in ("", ".")]
            path = posixpath.join(archive_path, *parts)
            if ".." in parts:
                self._add_skipped("its name contains ..", path)
            elif any(part.startswith(".") for part in parts):
                self._add_skipped(HIDDEN, path)
            elif not member.is_regular:
                self._add_skipped("a link or special file", path)
            else:
                if files.pop(path, None):
                    self._add_skipped("replaced by a later member of the same name", path)
                files[path] = ListedFile(path, member)
        return list(files.values())

    def _enter_top_directory(self) -> None:
        """Make an archive of one directory equivalent to that directory."""
        heads = {self.get_relative_path(file.path).partition("/")[:2] for file in self.files}
        if len(heads) == 1 and (head := heads.pop())[1] and "=" not in head[0]:  # year=1990/ is a field
            self.root = posixpath.join(self.root, head[0])

    def _skip_documentation(self) -> None:
        def is_documentation(path: str) -> bool:
            return bool(DOCUMENTATION_NAME.fullmatch(os.path.basename(path)))

        count = sum(is_documentation(file.path) for file in self.files)
        if 0 < count < len(self.files) and count <= max(MAX_DOCUMENTATION_FILES, len(self.files) // 2):
            self.skip_files("documentation", is_documentation)


def format_names(names: list[str]) -> str:
    remainder = f" and {len(names) - MAX_LISTED_NAMES:,} more" if len(names) > MAX_LISTED_NAMES else ""
    return ", ".join(names[:MAX_LISTED_NAMES]) + remainder
