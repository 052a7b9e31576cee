"""The outputs of one sentence's best path, by OpenFst's composition and shortest path.

The chart parser takes milliseconds to start on a batch, which a live decoder would pay for each turn.
"""

from collections.abc import Sequence

from fstlm.text.vocabulary import END
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.openfst import bridge

_TIE = 1e-3  # paths whose costs are this close cannot be told apart in OpenFst's single precision


class BestOutputs:
    """For a transducer with no wildcards, whose paths end by reading `</s>` into `last_state`."""

    def __init__(self, transducer: Network, last_state: int) -> None:
        self._fst = bridge.to_fst(transducer, "standard")
        self._fst.set_final(last_state)
        self._labels = {word: label for label, word in enumerate(transducer.vocabulary.words) if label > END}

    def of(self, words: Sequence[str]) -> list[tuple[int, int]] | None:
        """Each output, and the number of words before it. None if no path, or more than one, is the best."""
        import pynini
        import pywrapfst

        sentence, free = pynini.Fst(), pywrapfst.Weight.one("tropical")
        sentence.add_states(len(words) + 2)
        sentence.set_start(0).set_final(len(words) + 1)
        for state, label in enumerate([*map(self._labels.get, words), END]):
            if label is None:
                return None
            sentence.add_arc(state, pywrapfst.Arc(label, label, free, state + 1))
        paths, found = pynini.shortestpath(pynini.compose(sentence, self._fst), nshortest=2).paths(), []
        while not paths.done():
            found.append((float(paths.weight()), paths.ilabels(), paths.olabels()))
            paths.next()
        found.sort()
        if not found or (found[1:] and found[1][0] - found[0][0] < _TIE):
            return None
        events, read = [], 0
        for word, output in zip(*found[0][1:]):
            read += word > END
            if output != EPSILON:
                events.append((output, read))
        return events
