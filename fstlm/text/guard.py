"""One command's reads and writes, held against each other so that it loses nobody's file.

`text/files.py` reports every file that is opened. Files are compared by device and inode, so another name,
a link or a redirected standard stream is the same file.
"""

import os
import stat
import threading
from pathlib import Path

from fstlm.base.errors import FstlmError, Place

Identity = tuple[int, int]


def identity_of(file: str | os.PathLike[str] | int) -> Identity | None:
    """Which regular file a path or a descriptor leads to. None for a device, a pipe, a folder or nothing."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


class Guard:
    """Refuses to let a file be both read and written, in either order, or be written twice.

    A new file takes its place as soon as it is whole, so the command can read it back or hand it to another
    program. The replacement for an existing file waits as a draft until `commit`: a clash may yet show.
    Paths given to `require_replaceable` and `finish` have their links resolved.
    """

    def __init__(self) -> None:
        self._read: set[Identity] = set()
        self._declared: set[Identity] = set()  # inputs that not even an update may change
        self._written: set[Identity] = set()
        self._created: set[Path] = set()
        self._drafts: dict[Path, Path] = {}  # by the file that each will replace
        self._updated: set[Path] = set()
        self._lock = threading.Lock()

    def note_input(self, file: Identity | None, name: str, declared: bool) -> None:
        self._note(file, name, self._read, self._written)
        if declared and file is not None:
            self._declared.add(file)

    def note_output(self, file: Identity | None, name: str) -> None:
        self._note(file, name, self._written, self._read)

    def _note(self, file: Identity | None, name: str, alike: set[Identity], opposed: set[Identity]) -> None:
        with self._lock:
            if file in opposed:
                raise FstlmError("is both read and written", Place(name), "write the result to another file")
            if file is not None:
                alike.add(file)

    def require_replaceable(self, path: Path, name: str, update: bool) -> None:
        """Before a draft is begun. Only an update may follow an earlier write, and only one of its kind."""
        if update:
            self._note(identity_of(path), name, set(), self._declared)
        is_written = path in self._drafts or (path in self._created and path.exists())
        if is_written and not (update and path in self._updated):
            raise FstlmError("is named for two outputs", Place(name), "give each a file of its own")

    def updated_version(self, path: str | os.PathLike[str]) -> Path | None:
        """The draft to read in place of a file that this command has updated."""
        resolved = Path(path).resolve() if self._updated else None
        return self._drafts.get(resolved) if resolved in self._updated else None

    def finish(self, draft: Path, path: Path, update: bool) -> None:
        """Take over a whole draft of this file."""
        with self._lock:
            if update:
                self._updated.add(path)
            if path in self._created or not path.exists():
                self._created.add(path)
                os.replace(draft, path)
                return
            if earlier := self._drafts.get(path):
                earlier.unlink()
            self._drafts[path] = draft

    def commit(self) -> None:
        """Put every draft in place."""
        self._created.clear()
        for path, draft in self._drafts.items():
            os.replace(draft, path)
        self._drafts.clear()

    def discard(self) -> None:
        """Remove whatever has not been committed."""
        for path in (*self._drafts.values(), *self._created):
            path.unlink(missing_ok=True)
