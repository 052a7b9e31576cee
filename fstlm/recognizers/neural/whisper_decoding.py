"""Recordings into N-best lists by Whisper under a grammar or a model, alone or beside a CTC model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, repeat

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.recognizers.neural import transcribing
from fstlm.recognizers.neural.parallel import CtcPartner, combined, worth_scoring
from fstlm.recognizers.neural.transcribing import Transcription
from fstlm.recognizers.neural.whisper import WhisperModel
from fstlm.search.constraint import TokenConstraint
from fstlm.search.constraint_sentence import SentenceReader
from fstlm.search.graph import SearchGraph
from fstlm.search.prefixes import PrefixReader
from fstlm.search.whisper_beam import BeamSearch, Sentence
from fstlm.search.whisper_confidence import confidence
from fstlm.search.whisper_prompt import prompt_tokens, task_tokens
from fstlm.search.whisper_settings import WHISPER, WhisperSettings
from fstlm.text.turns import Hypothesis

_BATCH = 8  # recordings; the keys and values of one take 18 MB in whisper-base, and 250 MB in large


@dataclass(frozen=True)
class WhisperOptions:
    """What the user asked for. None leaves the choice to the settings."""

    nbest: int | None = None
    width: int | None = None
    lm_weight: float | None = None


class WhisperDecoder:
    """Keeps each graph's constraint and prompt between calls."""

    def __init__(
        self, model: WhisperModel, options: WhisperOptions | None = None, settings: WhisperSettings = WHISPER
    ) -> None:
        self.model, self._options = model, options or WhisperOptions()
        width = self._options.width or max(settings.width, min(self._options.nbest or 0, settings.widest))
        self._settings = settings._replace(width=width)
        self._prepared = cache(self._prepare)

    def decode(
        self,
        signals: Iterable[Array],
        graphs: Sequence[SearchGraph],
        partners: Iterable[CtcPartner] | None = None,
    ) -> Iterator[list[Hypothesis]]:
        """Each recording's hypotheses, the best first. A list is empty if no path reached an end.

        Args:
            signals: Mono floats at the model's rate, which are read a few at a time.
            graphs: One for each recording, spelled with the model's tokens.
            partners: For each recording, a CTC model's search of it under the same language model.
        """
        work = zip(signals, graphs, repeat(None) if partners is None else partners)
        with progress.task(f"Decoding with {self.model.name}", len(graphs)) as advance:
            while batch := list(islice(work, _BATCH)):
                started = [self._started(*one) for one in batch]
                transcribing.run(self.model, started)
                found = [self._listed(one, *rest) for one, (_, *rest) in zip(started, batch)]
                advance(len(batch))
                yield from found

    def _prepare(self, graph: SearchGraph) -> tuple[TokenConstraint, list[int], list[int]]:
        lexicon = graph.lexicon
        task = task_tokens(lexicon.tokens, lexicon.language)
        return (
            TokenConstraint(PrefixReader(graph), lexicon),
            prompt_tokens(graph.lm, lexicon, self._settings),
            task,
        )

    def _lm_weight(self, graph: SearchGraph) -> float:
        if self._options.lm_weight is not None:
            return self._options.lm_weight
        return self._settings.grammar_weight if graph.is_network else self._settings.model_weight

    def _started(self, signal: Array, graph: SearchGraph, partner: CtcPartner | None) -> Transcription:
        """The search of the graph, and then one for each of the partner's sentences."""
        constraint, prompt, task = self._prepared(graph)
        lexicon, settings = graph.lexicon, self._settings
        searches = [BeamSearch(constraint, lexicon.tokens, self._lm_weight(graph), settings)]
        for hypothesis in worth_scoring(partner, settings) if partner else ():
            forced = TokenConstraint(SentenceReader(hypothesis.text.split(), lexicon), lexicon)
            searches.append(
                BeamSearch(forced, lexicon.tokens, 0.0, settings._replace(width=settings.forced_width))
            )
        return Transcription(self.model.listen(signal), prompt, task, searches)

    def _listed(
        self, done: Transcription, graph: SearchGraph, partner: CtcPartner | None
    ) -> list[Hypothesis]:
        own, *forced = (search.sentences for search in done.searches)
        if partner:
            for hypothesis, writings in zip(worth_scoring(partner, self._settings), forced):
                lm = hypothesis.lm or 0.0
                own += [
                    one._replace(score=one.score + self._lm_weight(graph) * lm, lm=lm) for one in writings
                ]
        by_words = {one.words: one for one in sorted(own, key=lambda one: one.score)}
        hypotheses = [self._hypothesis(one, done, graph) for one in by_words.values()]
        if partner:
            hypotheses = combined(hypotheses, partner, self._settings)
        return sorted(hypotheses, key=lambda one: -one.score)[: self._options.nbest or 1]

    def _hypothesis(self, sentence: Sentence, done: Transcription, graph: SearchGraph) -> Hypothesis:
        doubt = {"confidence": confidence(sentence.path, done.opening, graph.lexicon.tokens, self._settings)}
        return Hypothesis(
            " ".join(sentence.words), sentence.score, sum(sentence.path.log_probs), sentence.lm, doubt
        )
