"""Consecutive numbers for the states that a construction discovers, an array of them at a time.

A state of a composition is a pair of states. A state of a determinized network is a list of states and
weights. Hashes only say where to look: two things get one number if, and only if, they are equal.
"""

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges
from fstlm.base.hashing import hash_rows

_FREE = -1  # in a slot of the hash table


class Table:
    """Columns of one type that grow at the end, in constant time for each row on average."""

    def __init__(self, width: int, dtype: type = np.int64) -> None:
        self.size = 0
        self._room: Array = np.empty((width, 1 << 10), dtype)

    @property
    def columns(self) -> Array:
        """A (width, size) view, which can be written to until the next `append`."""
        return self._room[:, : self.size]

    def append(self, count: int, *values: Array | float) -> None:
        """Add `count` rows. For each column, give an array of that length or one value for all."""
        if self.size + count > self._room.shape[1]:
            filled = self.columns
            self._room = np.empty((len(filled), 2 * (self.size + count)), filled.dtype)
            self._room[:, : self.size] = filled
        for column, value in zip(self._room, values):
            column[self.size : self.size + count] = value
        self.size += count


class PairNumbering:
    """Numbers pairs of 64-bit integers from 0 up, in a hash table with linear probing."""

    def __init__(self) -> None:
        self._pairs = Table(2)
        self._slots = np.empty(0, np.int32)  # a pair's number, or _FREE; a power of two long

    def __len__(self) -> int:
        return self._pairs.size

    @property
    def pairs(self) -> Array:
        """(2, len(self)): column k is the pair whose number is k."""
        return self._pairs.columns

    def number(self, lefts: Array, rights: Array) -> tuple[Array, Array]:
        """The number of each pair, and one position of each new pair, in the order of their numbers.

        If all the pairs are new and different, they are numbered in the order given.
        """
        known, count = len(self), len(lefts)
        if 2 * (known + count) >= len(self._slots):
            self._slots = np.full(4 << (known + count).bit_length(), _FREE, np.int32)
            self._claim_slots(0)
        # Each pair is entered as if it were new. Then only those that won a slot are kept.
        self._pairs.append(count, lefts, rights)
        slots = self._claim_slots(known)
        new = np.flatnonzero(self._slots.take(slots) == np.arange(known, known + count))
        self._pairs.size = known
        self._pairs.append(len(new), lefts.take(new), rights.take(new))
        self._slots[slots.take(new)] = np.arange(known, len(self))
        return self._slots.take(slots), new

    def _claim_slots(self, first: int) -> Array:
        """For each pair from number `first` on, the slot of an equal pair, or else one that it takes."""
        all_lefts, all_rights = self.pairs
        waiting = np.arange(first, len(self), dtype=np.int32)
        lefts, rights = all_lefts[first:], all_rights[first:]
        last_slot = len(self._slots) - 1
        slots = tried = hash_rows(lefts, rights).view(np.int64) & last_slot
        while len(waiting):
            holders = self._slots.take(tried)
            self._slots[tried] = np.where(holders == _FREE, waiting, holders)
            holders = self._slots.take(tried)  # of those that want the same free slot, one has won
            lost = np.flatnonzero((all_lefts.take(holders) != lefts) | (all_rights.take(holders) != rights))
            waiting, lefts, rights = waiting.take(lost), lefts.take(lost), rights.take(lost)
            slots[waiting - first] = tried = (tried.take(lost) + 1) & last_slot
        return slots


class SequenceNumbering:
    """Numbers sequences from 0 up. An element of a sequence is a row of `width` integers."""

    def __init__(self, width: int) -> None:
        self._keys = PairNumbering()  # of (hash, how many other sequences had that hash before)
        self._spans = Table(2)  # for each number, where its sequence starts in `_elements`, and its length
        self._elements = Table(width)

    def __len__(self) -> int:
        return len(self._keys)

    def number(self, offsets: Array, *columns: Array) -> tuple[Array, Array]:
        """The number of each sequence, and one position of each new one, in the order of their numbers.

        Sequence k is the rows from `offsets[k]` up to `offsets[k + 1]` of the columns. None is empty.
        """
        starts, lengths = offsets[:-1], np.diff(offsets)
        positions = np.arange(offsets[-1]) - starts.repeat(lengths)
        hashes = np.add.reduceat(hash_rows(columns[0] + (positions << 32), *columns[1:]), starts)
        numbers = np.empty(len(starts), np.int64)
        waiting = np.arange(len(starts))
        new_sequences: list[Array] = []
        while len(waiting) or not new_sequences:
            collisions = np.full(len(waiting), len(new_sequences))
            numbers[waiting], winners = self._keys.number(hashes.take(waiting).view(np.int64), collisions)
            new = waiting.take(winners)
            self._store(starts.take(new), lengths.take(new), columns)
            new_sequences.append(new)
            others = np.delete(waiting, winners)
            differs = self._differ(numbers.take(others), starts.take(others), lengths.take(others), columns)
            waiting = others[differs]
        return numbers, np.concatenate(new_sequences)

    def _store(self, starts: Array, lengths: Array, columns: tuple[Array, ...]) -> None:
        self._spans.append(len(starts), self._elements.size + offsets_of(lengths)[:-1], lengths)
        rows = ranges(starts, lengths)
        self._elements.append(len(rows), *(column.take(rows) for column in columns))

    def _differ(self, numbers: Array, starts: Array, lengths: Array, columns: tuple[Array, ...]) -> Array:
        """Whether each of these sequences differs from the stored one that has its number."""
        stored_starts, stored_lengths = (column.take(numbers) for column in self._spans.columns)
        differs: Array = lengths != stored_lengths
        compared = np.minimum(lengths, stored_lengths)
        owners, rows = np.arange(len(numbers)).repeat(compared), ranges(starts, compared)
        stored_rows = rows + (stored_starts - starts).take(owners)
        for column, stored in zip(columns, self._elements.columns):
            differs[owners[column.take(rows) != stored.take(stored_rows)]] = True
        return differs
