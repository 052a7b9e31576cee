"""Idioms for ragged and sorted arrays, which stand in for loops over tokens, n-grams and arcs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets_of(lengths: Array) -> Array:
    """Where each of these consecutive runs starts, and where the last one ends: [2, 3] gives [0, 2, 5]."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> Array:
    """`arange(start, start + length)` for each pair, concatenated."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def changes(*columns: Array) -> Array:
    """True at the first row, and at each row that differs from the one before."""
    changed = np.ones(len(columns[0]), bool)
    np.not_equal(columns[0][1:], columns[0][:-1], out=changed[1:])
    for column in columns[1:]:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def sorted_distinct(values: Array) -> Array:
    """The distinct values in rising order. `np.unique`, which hashes, is many times slower on integers."""
    values = np.sort(values)
    return values[changes(values)]


def find_sorted(keys: Array, wanted: Array) -> Array:
    """The row of each wanted key among sorted keys, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    rows = keys.searchsorted(wanted)
    return np.where(keys.take(rows, mode="clip") == wanted, rows, -1)


def pair(high: Array, low: Array) -> Array:
    """Two 32-bit numbers as one int64 key that sorts by `high`, then by `low`, which is not negative."""
    keys = np.left_shift(high, 32, dtype=np.int64)
    keys |= low
    return keys


def sort_order(*columns: Array) -> Array:
    """The stable order that sorts rows of non-negative integers, first column first.

    This is a least-significant-digit radix sort. Sorting values is several times quicker than `argsort` or
    `lexsort`, so each pass packs a digit above the row number in one int64, and sorts those. Digits are as
    wide as that leaves room for, so one pass often does.
    """
    size = len(columns[0])
    rows = np.arange(size)
    row_bits = max(size - 1, 0).bit_length()
    order = None
    for digit in _digits(columns, 63 - row_bits) if size else ():
        keys = digit if order is None else digit.take(order)
        keys <<= row_bits
        keys |= rows
        keys.sort()
        keys &= (1 << row_bits) - 1
        order = keys if order is None else order.take(keys)
    return rows if order is None else order


def _digits(columns: Sequence[Array], width: int) -> list[Array]:
    """Each row's bits end to end, cut into digits of `width` bits, the least significant first.

    A column takes only the bits that its range needs, and may straddle two digits.
    """
    digits: list[Array] = []
    filled = 0  # bits of the last digit
    for column in reversed(columns):
        lowest = int(column.min())
        bits_left = (int(column.max()) - lowest).bit_length()
        values = np.subtract(column, lowest, dtype=np.int64)
        while bits_left:
            taken = min(bits_left, width - filled)
            part = values
            if taken < bits_left:
                part, values = values & ((1 << taken) - 1), values >> taken
            if filled:
                part <<= filled
                digits[-1] |= part
            else:
                digits.append(part)
            filled = (filled + taken) % width
            bits_left -= taken
    return digits


def sort_rows(*columns: Array) -> list[Array]:
    """The columns, as int64, with their rows sorted. Only the first column may have negative numbers."""
    if not len(columns[0]):
        return [column.astype(np.int64) for column in columns]
    lowest = int(columns[0].min())
    widths = [int(column.max()).bit_length() for column in columns[1:]]
    if (int(columns[0].max()) - lowest).bit_length() + sum(widths) > 63:
        order = sort_order(*columns)
        return [column.take(order).astype(np.int64, copy=False) for column in columns]
    # A row that fits one number needs no row number beside it.
    keys = np.subtract(columns[0], lowest, dtype=np.int64)
    for column, width in zip(columns[1:], widths):
        keys <<= width
        keys |= column
    keys.sort()
    unpacked = []
    for width in reversed(widths):
        unpacked.append(keys & ((1 << width) - 1))
        keys >>= width
    keys += lowest
    return [keys, *reversed(unpacked)]


def group_rows(*columns: Array) -> tuple[Array, Array]:
    """The first row of each group of equal rows, in sorted order, and each row's group."""
    order = sort_order(*columns)
    opens_group = changes(*(column.take(order) for column in columns))
    groups = np.empty(len(order), np.int64)
    groups[order] = np.cumsum(opens_group) - 1
    return order[opens_group], groups
