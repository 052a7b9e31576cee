"""A text as evidence about a grammar: each distinct sentence once, with its count."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.parsing.parser import require_parsable
from fstlm.text.corpus import Corpus, Text
from fstlm.text.vocabulary import require_same_case
from fstlm.wfst.network import Network


class Examples(NamedTuple):
    sentences: Corpus  # the commonest first
    counts: Array  # for each of them

    @classmethod
    def of(cls, text: Text, network: Network) -> "Examples":
        """The text must have sentences, none too long to parse, and be in the network's letter case."""
        corpora = text.for_model(network.vocabulary)
        counts = Counter(sentence for corpus in corpora for sentence in corpus).most_common()
        if not counts:
            raise FstlmError("there are no sentences here", Place(text.name))
        sentences = Corpus.of(sentence for sentence, _ in counts)
        require_parsable(sentences, text.name)
        require_same_case({network.name: network.vocabulary, text.name: sentences.vocabulary})
        return cls(sentences, np.array([count for _, count in counts]))

    def take(self, rows: Array) -> "Examples":
        return Examples(self.sentences.take(rows), self.counts.take(rows))
