"""What a .fstlm file can hold. Each kind has `to_record` and `from_record`."""

from collections.abc import Iterator
from typing import Any

import fstlm
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files, store
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.store import Record

# A file can only pick from this table, so loading one runs no code of its choosing.
_KINDS = {"model": "Model", "class model": "ClassModel", "state model": "StateModel", "rescorer": "Rescorer"}


def kind_of(thing: object) -> str | None:
    return next((kind for kind, name in _KINDS.items() if type(thing).__name__ == name), None)


def to_record(thing: Any) -> Record:
    """A record that names its kind, so that it can lie inside another."""
    return {"kind": kind_of(thing), **thing.to_record()}


def from_record(record: Record) -> Any:
    return getattr(fstlm, _KINDS[record["kind"]]).from_record(record)


def read(path: FilePath, reading: Reading, thorough: bool = False) -> Any:
    """Of a large model only the ends of the arrays are checked, unless `thorough`."""
    from fstlm.ngram.formats.records import is_sound

    record = store.read_record(path, thorough)
    try:
        if all(is_sound(fstlm.Model.from_record(model), thorough) for model in _models_in(record)):
            return from_record(record)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise store.damaged(path) from error
    raise store.damaged(path)


def _models_in(held: object) -> Iterator[Record]:
    if isinstance(held, dict) and held.keys() >= {"trie", "log10_probs", "log10_backoffs"}:
        yield held
    elif isinstance(held, dict | list):
        for inner in held.values() if isinstance(held, dict) else held:
            yield from _models_in(inner)


def write(thing: Any, path: FilePath) -> None:
    if kind_of(thing) is None:
        raise FstlmError("a .fstlm file holds a model or a rescorer", Place(files.name_of(path)), "use .fst")
    store.write_record(to_record(thing), path)
