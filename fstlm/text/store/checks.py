"""Checks that the parts of a record fit together, for `from_record` methods.

Checksums find damage. These find a file that was written wrongly, which would otherwise fail when it is used.
Each gives back what it was given, or raises ValueError, which users see as "the file is damaged".
"""

from collections.abc import Iterable

import numpy as np

from fstlm.base.arrays import Array
from fstlm.text.store.kinds import Record
from fstlm.text.strings import Strings
from fstlm.text.vocabulary import MARKERS, Vocabulary

LARGEST = 3e38  # that float32 holds


def require(condition: object) -> None:
    if not condition:
        raise ValueError("the parts of a record do not fit together")


def numbers(
    held: Array | list[float], least: float = -LARGEST, most: float = LARGEST, shape: tuple[int, ...] = ()
) -> Array:
    """Floats within these bounds. Without a `shape`, any number of them in a row."""
    array = np.array(held, float) if isinstance(held, list) else held
    require(array.dtype.kind == "f" and array.shape == (shape or (len(array),)))
    require(((array >= least) & (array <= most)).all())
    return array


def indexes(array: Array, stop: int, size: int | None = None, least: int = 0) -> Array:
    """Whole numbers in a row, from `least` up to but not including `stop`."""
    require(array.dtype.kind == "i" and array.shape == (len(array) if size is None else size,))
    require(((array >= least) & (array < stop)).all())
    return array


def names(held: Iterable[str]) -> tuple[str, ...]:
    require(isinstance(held, list | tuple) and all(isinstance(name, str) for name in held))
    return tuple(held)


def vocabulary(record: Record) -> Vocabulary:
    """Its index is built again when it is needed, which costs no more than checking the stored one."""
    codes, offsets = record["codes"], record["offsets"]
    require(codes.dtype == np.uint8 and codes.ndim == 1 and offsets.dtype == np.int64)
    require(offsets[0] == 0 and offsets[-1] == len(codes) and (np.diff(offsets) > 0).all())
    strings = Strings(codes, indexes(offsets, len(codes) + 1))
    words = str(strings.followed_by("\n").codes.data, "utf-8").split("\n")[:-1]
    markers, ordinary = tuple(words[: len(MARKERS)]), words[len(MARKERS) :]
    require(
        len(words) == len(strings) and markers == MARKERS and all(map(str.__lt__, ordinary, ordinary[1:]))
    )
    return Vocabulary(strings)
