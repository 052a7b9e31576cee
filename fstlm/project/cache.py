"""Steps that are done once: each is kept under a key made from the content of all that it depends on."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fstlm
from fstlm.base import parallel
from fstlm.base.errors import FstlmError, Place, reason_of
from fstlm.text import files
from fstlm.text.files import FilePath

Figures = dict[str, Any]  # names and values that JSON can hold

_RESULT = "step.json"
_ENTRY = re.compile(r"[0-9a-f]{32}(\.draft)?")


def key_of(*parts: object) -> str:
    """A digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def digest(path: FilePath) -> str | None:
    """Of a file's bytes, or of the names and bytes of a folder's visible files. None if there is neither."""
    try:
        if os.path.isdir(path):
            inside = sorted(one for one in Path(path).glob("[!.]*") if one.is_file())
            return key_of([(one.name, digest(one)) for one in inside])
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    except OSError as error:
        cause = f"cannot be read: {reason_of(error)}"
        raise FstlmError(cause, Place(os.fspath(path))) from error


def digests(paths: Iterable[FilePath]) -> list[str | None]:
    return parallel.each(digest, paths)


def program_key() -> str:
    """The version, and the code as well, since a checkout changes between releases."""
    package = Path(fstlm.__file__).parent
    code = sorted([*package.rglob("*.py"), *package.glob("project/*.html")])
    return key_of(fstlm.__version__, list(map(digest, code)))


@dataclass(frozen=True)
class Step:
    """A finished step: the files that it wrote, with their digests, and the figures that it returned."""

    key: str
    folder: Path
    files: dict[str, str | None]
    figures: Figures


class Cache:
    """A folder with one subfolder for each finished step. `ran` names those that this build had to do."""

    def __init__(self, folder: Path, program: str) -> None:
        self.folder, self.program = folder, program
        self.ran: list[str] = []
        self._keys: set[str] = set()

    def step(self, name: str, needs: object, work: Callable[[Path], Figures | None]) -> Step:
        """`work` writes into the folder that it is given, and may return figures.

        `needs` is all that the result depends on, as values that JSON can hold. The work is skipped if it
        has finished before with the same `needs`, and its files are still sound.
        """
        key = key_of(self.program, name, needs)
        self._keys.add(key)
        if step := self._finished(key):
            return step
        draft = self.folder / f"{key}.draft"
        for leftover in (draft, self.folder / key):
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        figures = work(draft) or {}
        written = sorted(path for path in draft.rglob("*") if path.is_file())
        made = dict(zip((path.relative_to(draft).as_posix() for path in written), digests(written)))
        result = json.dumps({"files": made, "figures": figures})
        files.write(draft / _RESULT, [result])
        draft.rename(self.folder / key)
        self.ran.append(name)
        # Through JSON, so that a fresh step gives just what a reused one does.
        return Step(key, self.folder / key, **json.loads(result))

    def figures(self, name: str, needs: object, work: Callable[[], Figures | None]) -> Figures:
        """A step that writes no files."""
        return self.step(name, needs, lambda _: work()).figures

    def forget_unused(self) -> None:
        """Remove the steps that this build did not ask for."""
        for entry in self.folder.iterdir():
            if _ENTRY.fullmatch(entry.name) and entry.name not in self._keys:
                shutil.rmtree(entry, ignore_errors=True)

    def _finished(self, key: str) -> Step | None:
        with suppress(OSError, ValueError, TypeError):
            step = Step(key, self.folder / key, **json.loads((self.folder / key / _RESULT).read_bytes()))
            if digests(step.folder / name for name in step.files) == list(step.files.values()):
                return step
        return None
