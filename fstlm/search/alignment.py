"""Forced alignment: the best CTC path through given sentences."""

from collections.abc import Sequence

import numpy as np

from fstlm.base.arrays import Array
from fstlm.lexicon.spelling import Lexicon
from fstlm.search.ctc import CtcSearch, Pass
from fstlm.search.graph import SearchGraph
from fstlm.search.settings import Weights
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END
from fstlm.wfst.network import Network

_UNPRUNED = Weights(lm_weight=0.0, word_bonus=0.0, beam=1e9, most_active=1 << 30)


def acoustic_scores(log_probs: Array, sentences: Sequence[str], lexicon: Lexicon) -> Array:
    """Each written sentence's best path over all its spoken forms, or -inf if it has none."""
    corpus = Corpus.of(sentences)
    # A state for each token, so that each sentence is a chain of its own.
    is_end = corpus.tokens == END
    sources = np.flatnonzero(~is_end)
    chains = Network.from_arcs(
        corpus.vocabulary,
        0,
        sources,
        sources + 1,
        corpus.tokens.take(sources),
        np.zeros(len(sources)),
        np.where(is_end, 0, np.inf),
    )
    search, scores = CtcSearch.of(SearchGraph(chains, lexicon), _UNPRUNED), np.full(len(corpus), -np.inf)
    for row, start in enumerate(corpus.offsets[:-1].tolist()):
        alignment = Pass(search, _UNPRUNED, start)
        alignment.read(log_probs)
        if trace := alignment.ended():
            scores[row] = trace.best().am
    return scores
