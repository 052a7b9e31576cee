"""A hash table that answers a whole array of keys at once, and is itself an array that a file can hold.

Binary search misses the cache at every step on a large model; this misses it about twice a key.
The hash functions are part of the .fstlm format.
"""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.parallel import blocks

MISSING = -1
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_STIR = np.uint64(0xD6E8FEB86659FD93)
_BYTE_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_MOST_PROBES = 512  # never reached in a sound table; it ends the search in a damaged one


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """The positions of 64-bit keys, by open addressing with quadratic probing."""

    keys: Array
    table: Array  # a position or MISSING in each slot; a power of two long, and at most half full

    @classmethod
    def build(cls, keys: Array) -> "KeyIndex":
        """Index distinct keys."""
        index = cls(keys, _empty_table(len(keys)))
        for block in blocks(0, len(keys)):
            positions = np.arange(block.start, block.stop, dtype=np.int32)
            slots = _home_slots(keys[block], index.table)
            stride = 0
            while len(positions):
                holders = index.table.take(slots)
                index.table[slots] = holders + (holders < 0) * (positions - MISSING)
                unplaced = np.flatnonzero(index.table.take(slots) != positions)
                stride += 1
                positions = positions.take(unplaced)
                slots = (slots.take(unplaced) + stride) & (len(index.table) - 1)
        return index

    def find(self, wanted: Array) -> Array:
        """The position of each wanted key, or MISSING."""
        if not len(self.keys):
            return np.full(len(wanted), MISSING, np.int32)
        slots = _home_slots(wanted, self.table)
        holders = found = self.table.take(slots)
        rows = None
        for stride in range(1, _MOST_PROBES):
            # A negative index costs `take` a mispredicted branch, which stalls its other loads.
            held = self.keys.take(np.maximum(holders, 0, dtype=np.intp))
            collided = np.flatnonzero((held != wanted) & (holders >= 0))
            if not len(collided):
                break
            rows = collided if rows is None else rows.take(collided)
            wanted = wanted.take(collided)
            slots = (slots.take(collided) + stride) & (len(self.table) - 1)
            found[rows] = holders = self.table.take(slots)
        return found


def distinct(keys: Array) -> tuple[Array, Array]:
    """One position for each distinct key, and each key's number among those."""
    rows = np.arange(len(keys), dtype=np.int32)
    chosen = np.empty(len(keys), np.int32)
    pending, pending_keys = rows, keys
    # Equal keys share a slot, so whichever of them holds it stands for all. The others try again.
    while len(pending):
        table = np.empty(min(2 << len(pending).bit_length(), 1 << 18), np.int32)
        slots = _home_slots(pending_keys, table)
        table[slots] = pending
        chosen[pending] = holders = table.take(slots)
        displaced = np.flatnonzero(keys.take(holders) != pending_keys)
        pending, pending_keys = pending.take(displaced), pending_keys.take(displaced)
    positions = np.flatnonzero(chosen == rows)
    rows[positions] = np.arange(len(positions), dtype=np.int32)
    return positions, rows.take(chosen)


def hash_spans(data: bytes, starts: Array, lengths: Array) -> Array:
    """A 64-bit hash of each span of bytes. Spans of up to eight bytes, none of them zero, never collide."""
    padded = data + bytes(8)
    eights = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))
    hashes = eights[starts]
    hashes &= _BYTE_MASKS.take(lengths, mode="clip")
    longer = np.flatnonzero(lengths > 8)
    if len(longer):
        pieces = (lengths.take(longer) + 7) >> 3
        ends = np.cumsum(pieces)
        firsts = ends - pieces
        within = (np.arange(ends[-1]) - np.repeat(firsts, pieces)) << 3
        values = eights[np.repeat(starts.take(longer), pieces) + within]
        values[ends - 1] &= _BYTE_MASKS.take(((lengths.take(longer) - 1) & 7) + 1)
        hashes[longer] = np.add.reduceat(_mix(_mix(values) + within.view(np.uint64)), firsts)
    return _mix(hashes)


def _mix(values: Array) -> Array:
    """Scramble in place, one to one."""
    values *= _STIR
    values ^= values >> np.uint64(32)
    return values


def _empty_table(size: int) -> Array:
    return np.full(2 << max(size, 8).bit_length(), MISSING, np.int32)


def _home_slots(keys: Array, table: Array) -> Array:
    slots = keys.view(np.uint64) * _STIR
    slots ^= slots >> np.uint64(32)
    slots *= _GOLDEN
    slots >>= np.uint64(65 - len(table).bit_length())
    return slots.view(np.int64)
