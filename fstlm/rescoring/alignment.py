"""Word edit distances and alignments of many pairs of sentences at once."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from fstlm.base.arrays import Array, changes
from fstlm.base.errors import FstlmError
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END

SUBSTITUTION, DELETION, INSERTION = 0, 1, 2
_KINDS: dict[object, int] = {"replace": SUBSTITUTION, "delete": DELETION, "insert": INSERTION}
_CHARACTERS = 0x110000


def spell(*corpora: Corpus) -> list[Array]:
    """Each corpus as an array of strings with one character a word, the same in all of them.

    RapidFuzz aligns strings in native code, so this is what lets it align words.
    """
    whole = Corpus.concatenate(corpora)
    if len(whole.vocabulary) > _CHARACTERS:
        whole = whole.compact()
    if len(whole.vocabulary) > _CHARACTERS:
        raise FstlmError(f"there are over {_CHARACTERS:,} different words to align", remedy="split the input")
    text = whole.tokens.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    strings = np.array(text.split(chr(END))[:-1], object)
    return np.split(strings, np.cumsum([len(corpus) for corpus in corpora[:-1]], dtype=int))


def distances(refs: Array, hyps: Array, costs: tuple[int, int, int] = (1, 1, 1)) -> Array:
    """The least cost of turning each spelled reference into the hypothesis beside it.

    `costs` are those of an insertion, a deletion and a substitution.
    """
    if not len(refs):
        return np.zeros(0, np.int32)
    settings = {"scorer": Levenshtein.distance, "scorer_kwargs": {"weights": costs}, "dtype": np.int32}
    return cpdist(refs.tolist(), hyps.tolist(), **settings)  # type: ignore[call-overload]


def substitutions(refs: Array, hyps: Array) -> Array:
    """How many there are in the least-distance alignment with the most words right, as sclite prefers."""
    # Every error costs one step, which outweighs the extra 1 of all the substitutions together.
    step = max(map(len, refs), default=0) + 1
    return distances(refs, hyps, (step, step, step + 1)) % step


class Runs(NamedTuple):
    """Stretches of adjacent errors, each as a span of the reference and a span of the hypothesis."""

    pairs: Array
    ref_starts: Array
    ref_stops: Array
    hyp_starts: Array
    hyp_stops: Array


@dataclass(frozen=True, eq=False)
class Edits:
    """The errors of alignments that have the fewest, in order of pair and then of position.

    Positions count words from 0. An insertion stands before its position in the reference, and a deletion
    before its position in the hypothesis.
    """

    pairs: Array
    kinds: Array  # SUBSTITUTION, DELETION or INSERTION
    ref_positions: Array
    hyp_positions: Array

    @classmethod
    def between(cls, refs: Array, hyps: Array) -> "Edits":
        """Align each spelled reference with the hypothesis beside it."""
        found = [Levenshtein.editops(ref, hyp).as_list() for ref, hyp in zip(refs, hyps)]
        pairs = np.repeat(np.arange(len(found)), np.fromiter(map(len, found), int, len(found)))
        fields = list(chain.from_iterable(chain.from_iterable(found)))  # kind, ref position, hyp position
        kinds = np.fromiter(map(_KINDS.get, fields[::3]), np.int64, len(pairs))
        return cls(pairs, kinds, np.array(fields[1::3], int), np.array(fields[2::3], int))

    def runs(self) -> Runs:
        ref_stops = self.ref_positions + (self.kinds != INSERTION)
        hyp_stops = self.hyp_positions + (self.kinds != DELETION)
        opens = changes(self.pairs) | (self.ref_positions != np.roll(ref_stops, 1))
        closes = np.roll(opens, -1)
        in_ref = self.ref_positions[opens], ref_stops[closes]
        return Runs(self.pairs[opens], *in_ref, self.hyp_positions[opens], hyp_stops[closes])
