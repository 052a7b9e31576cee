"""A CTC model's scores into hypotheses, with confidence, word times and lattices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fstlm.base.arrays import Array
from fstlm.lexicon.spelling import Lexicon
from fstlm.recognizers.graphs import StateGraphs
from fstlm.recognizers.languages import merged
from fstlm.recognizers.options import Options
from fstlm.search.confidence import Rivals
from fstlm.search.ctc import CtcSearch
from fstlm.search.graph import SearchGraph
from fstlm.search.settings import SEARCH
from fstlm.search.traceback import Sentence, TimedWord, Trace, nbest
from fstlm.text.turns import Fields, Hypothesis


class Searched(NamedTuple):
    """One turn after its searches. The scores themselves are no longer needed."""

    traces: list[Trace | None]  # under `lm`, and then under the state's grammar if it has one
    rivals: Rivals


class CtcRecognizer:
    """`nbest` is the length of the lists."""

    def __init__(self, graphs: StateGraphs, options: Options, nbest: int) -> None:
        self.graphs, self._options, self._nbest = graphs, options, nbest
        self._search_of = cache(self._search)

    def searches(self, state: str | None) -> list[CtcSearch]:
        return list(map(self._search_of, self.graphs.of(state)))

    def search(self, log_probs: Array, state: str | None) -> Searched:
        searches = self.searches(state)
        return Searched([one.run(log_probs) for one in searches], Rivals.of(log_probs, searches[0].blanks))

    def hypotheses(self, turns: Sequence[Searched]) -> list[list[Hypothesis]]:
        """For each turn, distinct hypotheses, the best first. That one has its words' times."""
        sentences = iter(nbest([trace for turn in turns for trace in turn.traces if trace], self._nbest))
        lists = []
        for traces, rivals in turns:
            found = [self._listed(trace, next(sentences), rivals) if trace else [] for trace in traces]
            together = merged(*found, by="score", margin=self._options.margin) if found[1:] else found[0]
            lists.append(together[: self._nbest])
        return lists

    def write_lattice(self, searched: Searched, path: Path) -> None:
        """Of `lm`, if any sentence fits."""
        from fstlm.search.lattice_files import write_slf

        if trace := searched.traces[0]:
            write_slf(*trace.lattice(), self._options.frame_seconds, path)

    def _search(self, graph: SearchGraph) -> CtcSearch:
        options = self._options
        # Two searches are compared by score, so a grammar beside a model takes the model's weights.
        weights = self.graphs.of(None)[0].default_weights
        if options.lm_weight is not None:
            weights = weights._replace(lm_weight=float(options.lm_weight))
        if options.word_bonus is not None:
            weights = weights._replace(word_bonus=float(options.word_bonus))
        if options.beam is not None:
            weights = weights.with_beam(options.beam)
        if self._nbest > 1 or options.lattices is not None:
            weights = weights._replace(lattice_beam=max(weights.beam * SEARCH.lattice_share, 1e-3))
        return CtcSearch.of(graph, weights)

    def _listed(self, trace: Trace, sentences: list[Sentence], rivals: Rivals) -> list[Hypothesis]:
        hyps = [
            Hypothesis(
                one.text,
                round(one.score, 4),
                round(one.am, 4),
                round(one.lm, 4) + 0.0,
                {"confidence": round(rivals.confidence(one.am, one.letters), 4)},
            )
            for one in sentences
        ]
        best = trace.best().text
        timed = next((one for one in hyps if one.text == best), None)  # the first, unless scores tie
        if timed is not None:
            timed.extra["words"] = list(map(self._timed, trace.words))
        return hyps

    def _timed(self, word: TimedWord) -> Fields:
        timed: Fields = {"word": word.word, "frames": [word.start, word.end]}
        if seconds := self._options.frame_seconds:
            timed |= {"start": round(word.start * seconds, 3), "end": round(word.end * seconds, 3)}
        return timed


@dataclass(frozen=True)
class CtcPartner:
    """What a CTC model makes of a turn, for a Whisper model that decodes beside it."""

    hypotheses: list[Hypothesis]
    log_probs: Array
    lexicon: Lexicon

    def sentence_scores(self, sentences: Sequence[str]) -> Array:
        """Each written sentence's `am`, or -inf if the tokens cannot spell it."""
        from fstlm.search.alignment import acoustic_scores

        return acoustic_scores(self.log_probs, sentences, self.lexicon)
