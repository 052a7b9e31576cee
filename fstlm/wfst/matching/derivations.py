"""Sentences together with what a transducer wrote as it read them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, offsets_of
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END


@dataclass(frozen=True, eq=False)
class Derivations:
    """The outputs of one path for each sentence, end to end."""

    corpus: Corpus
    offsets: Array  # of each sentence's outputs
    outputs: Array  # positions in `names`
    positions: Array  # for each output, how many of its sentence's words were read by then
    names: Sequence[str]

    @classmethod
    def of_paths(cls, corpus: Corpus, words: Array, outputs: Array, names: Sequence[str]) -> "Derivations":
        """From each arc's word and output, along one path for each sentence. The word END closes a path."""
        read, ends = np.cumsum(words > END), np.flatnonzero(words == END)
        written = np.flatnonzero(outputs)
        offsets = np.append(0, written.searchsorted(ends))
        read_before = np.append(0, read.take(ends))[:-1].repeat(np.diff(offsets))
        return cls(corpus, offsets, outputs.take(written), read.take(written) - read_before, names)

    @classmethod
    def concatenate(cls, corpus: Corpus, parts: Sequence["Derivations"]) -> "Derivations":
        """The derivations of a corpus, from those of its batches. Without any, nothing was written."""
        if not parts:
            return cls(corpus, np.zeros(len(corpus) + 1, int), np.empty(0, int), np.empty(0, int), ())
        return cls(
            corpus,
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.outputs for part in parts]),
            np.concatenate([part.positions for part in parts]),
            parts[0].names,
        )
