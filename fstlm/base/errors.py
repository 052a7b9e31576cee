"""The one exception that users see, and the places that it points to."""

import difflib
import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Literal, NamedTuple


class Place(NamedTuple):
    """A file, with a line and a column counted from 1 where they are known."""

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part is not None)


class FstlmError(Exception):
    """Bad input, or a request that cannot be met. It reads `file:line:column: cause; remedy`.

    Attributes:
        cause: What is wrong.
        place: Where, if a file is to blame.
        remedy: What to do about it, or "".
    """

    def __init__(self, cause: str, place: Place | None = None, remedy: str = "") -> None:
        super().__init__(cause, place, remedy)
        self.cause, self.place, self.remedy = cause, place, remedy

    def __str__(self) -> str:
        where = f"{self.place}: " if self.place else ""
        return where + "; ".join(filter(None, (self.cause, self.remedy)))


class Finding(NamedTuple):
    """Something that `check` has to say."""

    severity: Literal["error", "warning", "note"]
    problem: FstlmError

    def __str__(self) -> str:
        problem = self.problem
        return str(FstlmError(f"{self.severity}: {problem.cause}", problem.place, problem.remedy))


def reason_of(error: OSError) -> str:
    """The system's own words, as part of a cause: "no space left on device"."""
    return (error.strerror or str(error)).lower()


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A remedy that names the closest known name."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"did you mean {by_folded[close[0]]}?" if close else otherwise


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few names, for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def import_extra(module: str, extra: str, otherwise: str = "") -> ModuleType:
    """Import an optional dependency, or say how to install it, and what can be done `otherwise`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = f'run pip install "fstlm[{extra}]" where fstlm is installed'
        remedy += f", or {otherwise}" if otherwise else ""
        raise FstlmError(f"this needs {module}, which is not installed", remedy=remedy) from error
