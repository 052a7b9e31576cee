"""The folder that a project is built into. It remembers what it made, and touches nothing else."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from fstlm.base.errors import FstlmError, Place, reason_of
from fstlm.project.cache import Step, digest, digests
from fstlm.project.recipe import Recipe
from fstlm.text import files

Digests = Mapping[str, str | None]  # by file name; None for a file that is absent


class Destination:
    """The output folder, and its ledger of what builds have put there.

    The ledger's `made` gives the digests that each output may have: two, while one version replaces another,
    so that an interrupted build still knows its own files. `last` has the key and the inputs' digests of the
    last build that ended.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.cache = folder, folder / ".fstlm-cache"
        self._ledger = folder / ".fstlm-made.json"  # apart, so that the cache can be deleted
        self._made: dict[str, list[str | None]] = {}

    def finished(self, key: str, recipe: Recipe) -> list[str] | None:
        """The outputs, if the last build had this key and none of its inputs or outputs has changed."""
        last_key, inputs = self._read_ledger()
        if last_key != key:
            return None
        expected = {recipe.path(name): one for name, one in inputs.items()}
        expected |= {str(self.folder / name): known[-1] for name, known in self._made.items()}
        return list(self._made) if digests(expected) == list(expected.values()) else None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """One build at a time."""
        import filelock  # it is slow to import, and an unchanged project needs no lock

        lock = filelock.FileLock(self.cache / "lock")
        try:
            self.cache.mkdir(parents=True, exist_ok=True)
            with suppress(NotImplementedError):  # some network disks have no locks
                lock.acquire(blocking=False)
        except filelock.Timeout as error:
            cause = "another build is running in this folder"
            raise FstlmError(cause, Place(str(self.folder)), "wait for it to end") from error
        except OSError as error:
            cause = f"cannot be built into: {reason_of(error)}"
            raise FstlmError(cause, Place(str(self.folder)), "name another folder with -o") from error
        try:
            self._read_ledger()
            yield
        finally:
            lock.release()

    def require_free(self, names: Iterable[str], inputs: Iterable[str]) -> None:
        """Stop if writing these would replace an input, or a file that is not as a build left it."""
        read = _identities(inputs)
        for name in names:
            path = self.folder / name
            if _identities([path, path.parent]) & read:
                cause = "is among the recipe's inputs, and the build would write it"
                raise FstlmError(cause, Place(str(path)), "name another folder with -o")
            for folder in self._folders_of(name):
                if os.path.lexists(folder) and not folder.is_dir():
                    raise FstlmError(
                        "is in the way of a folder", Place(str(folder)), "move it away, or use -o"
                    )
            files.require_writable(path)
            if os.path.lexists(path) and not self._is_ours(name):
                cause = (
                    "has been changed since it was built" if name in self._made else "was not made by a build"
                )
                raise FstlmError(
                    f"{cause}, so it is not replaced", Place(str(path)), "move it away, or use -o"
                )

    def publish(self, steps: Iterable[Step], key: str, recipe: Recipe, inputs: Digests) -> list[str]:
        """Put the steps' files in place, and take away what earlier builds made and this one does not."""
        origins = {name: step for step in steps for name in step.files}
        made = {name: [step.files[name]] for name, step in origins.items()}
        self.require_free(made, map(recipe.path, inputs))
        self._record(self._made | {name: self._made.get(name, []) + new for name, new in made.items()}, {})
        for name, step in origins.items():
            if [digest(path := self.folder / name)] != made[name]:
                path.parent.mkdir(parents=True, exist_ok=True)
                os.replace(shutil.copyfile(step.folder / name, self.cache / "copy"), path)
        read = _identities(map(recipe.path, inputs))
        for name in self._made.keys() - made.keys():
            path = self.folder / name
            if self._is_ours(name) and not _identities([path, path.parent]) & read:
                path.unlink()
                with suppress(OSError):
                    for folder in self._folders_of(name):
                        folder.rmdir()
        self._record(made, {"key": key, "inputs": inputs})
        return list(made)

    def _folders_of(self, name: str) -> list[Path]:
        """Those between the output folder and a file, the innermost first."""
        return [self.folder / one for one in PurePath(name).parents[:-1]]

    def _is_ours(self, name: str) -> bool:
        path = self.folder / name
        return path.is_file() and not path.is_symlink() and digest(path) in self._made.get(name, ())

    def _read_ledger(self) -> tuple[str | None, Digests]:
        """Sets `_made`, and returns the last build's key and inputs. A damaged ledger counts as none."""
        self._made = {}
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            ledger = json.loads(self._ledger.read_bytes())
            self._made = {name: list(one) for name, one in ledger["made"].items() if _is_inside(name)}
            return ledger["last"]["key"], dict(ledger["last"]["inputs"])
        return None, {}

    def _record(self, made: dict[str, list[str | None]], last: Mapping[str, object]) -> None:
        files.write(self._ledger, [json.dumps({"made": made, "last": last})])
        self._made = made


def _is_inside(name: str) -> bool:
    return not PurePath(name).anchor and ".." not in PurePath(name).parts


def _identities(paths: Iterable[str | Path]) -> set[tuple[int, int]]:
    """Which files these are, by whatever name or link."""
    return {(stat.st_dev, stat.st_ino) for stat in map(os.stat, filter(os.path.exists, paths))}
