"""Objects as records. A record is what JSON can hold, with numpy arrays anywhere in it."""

from collections.abc import Iterator
from typing import Any, ClassVar, Protocol, Self, TypeVar, runtime_checkable

from fstlm.base.errors import FstlmError

Record = dict[str, Any]


@runtime_checkable
class Storable(Protocol):
    """What a .fstlm file can hold. A subclass inherits its parent's kind, and is read back as the parent."""

    kind: ClassVar[str]  # the name that the file gives it, such as "class model"

    def to_record(self) -> Record: ...

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """From a record of the current version. Raises ValueError if its parts do not fit together."""


Stored = TypeVar("Stored", bound=Storable)


def record_of(thing: object) -> Record:
    """A record that names its kind, for a place where one of several kinds may lie."""
    if not isinstance(thing, Storable):
        cause = f"a .fstlm file cannot hold a {type(thing).__name__}"
        raise FstlmError(cause, remedy="only fstlm's own models and rescorers are stored")
    return {"kind": thing.kind, **thing.to_record()}


def restore(record: Record, *allowed: type[Stored]) -> Stored:
    """The inverse of `record_of`. A file only picks among `allowed`, so it runs no code of its choosing."""
    for candidate in allowed:
        if candidate.kind == record["kind"]:
            return candidate.from_record(record)
    raise ValueError("a record is of a kind that cannot stand here")


def records_in(held: object) -> Iterator[Record]:
    """Every record within a value, at any depth, outer ones first."""
    if isinstance(held, dict):
        yield held
        held = list(held.values())
    if isinstance(held, list):
        for inner in held:
            yield from records_in(inner)
