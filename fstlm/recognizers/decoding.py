"""Scores or recordings into turns with hypotheses, by a CTC model, Whisper or both."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.lexicon.spelling import Lexicon
from fstlm.lexicon.tokens import Tokens
from fstlm.ngram.protocol import LanguageModel
from fstlm.recognizers import audio
from fstlm.recognizers.acoustics import Acoustics
from fstlm.recognizers.ctc import CtcRecognizer
from fstlm.recognizers.graphs import StateGraphs
from fstlm.recognizers.languages import Searchable, language_tag
from fstlm.recognizers.meaning import Interpreter
from fstlm.recognizers.options import Options
from fstlm.search.scores import log_probs_of, require_own_blank
from fstlm.search.settings import SEARCH
from fstlm.text.turns import Turn

if TYPE_CHECKING:
    from fstlm.recognizers import whisper

_BATCH = 256  # turns whose lists and meanings are worked out together


class NeuralDecoder:
    """A grammar or model, with acoustics that give scores over tokens."""

    def __init__(
        self,
        lm: Searchable,
        grammar: Searchable | None,
        acoustics: Acoustics,
        options: Options,
        like: "NeuralDecoder | None" = None,
    ) -> None:
        """`like` has the same acoustics and options, and lends what is unchanged."""
        options.refuse("a neural model", "by", "unpronounced")
        self.lm, self.grammar, self.acoustics, self.options = lm, grammar, acoustics, options
        self.interpreter = Interpreter(lm, grammar, options.min_confidence)
        self._ctc: CtcRecognizer | None = None
        self._whisper: whisper.WhisperRecognizer | None = None
        if acoustics.tokens:
            graphs = self._graphs(
                acoustics.tokens, like._ctc.graphs if like and like._ctc else None, SEARCH.most_looked_ahead
            )
            self._ctc = self._ctc_recognizer(graphs)
        if acoustics.whisper:
            from fstlm.recognizers.whisper import WhisperRecognizer

            graphs = self._graphs(
                acoustics.whisper.tokens, like._whisper.graphs if like and like._whisper else None
            )
            partner = (acoustics.ctc, self._ctc) if acoustics.ctc and self._ctc else None
            self._whisper = WhisperRecognizer(acoustics.whisper, graphs, options, partner)

    def of_scores(self, turns: Sequence[Turn], scores: Iterable[Array]) -> list[Turn]:
        """From each turn's frames x tokens of logits or log probabilities."""
        ctc, decoded = self.ctc_alone(), list[Turn]()
        work = zip(turns, scores, self.options.lattice_paths(turns))
        with progress.task("searching", len(turns)) as advance:
            while len(decoded) < len(turns):
                batch, found = [], []
                for turn, array, lattice_path in islice(work, _BATCH):
                    batch.append(turn)
                    found.append(ctc.search(self.checked(array, turn), turn.state))
                    if lattice_path is not None:
                        ctc.write_lattice(found[-1], lattice_path)
                    advance(1)
                decoded += self.interpreter.finished(batch, ctc.hypotheses(found))
        return decoded

    def of_signals(self, turns: Sequence[Turn], signals: Iterable[Array]) -> list[Turn]:
        """From each turn's mono samples at the acoustics' rate."""
        if self._whisper:
            return self.interpreter.finished(turns, self._whisper.hypotheses(turns, signals))
        assert self.acoustics.ctc is not None
        return self.of_scores(turns, self.acoustics.ctc.log_probs(signals, len(turns)))

    def of_recordings(self, turns: Sequence[Turn]) -> list[Turn]:
        """From each turn's audio file. All are read first, so that a bad one is reported at once."""
        if (rate := self.acoustics.rate) is None:
            remedy = "give saved scores as an .npz file, or the model itself with --acoustic-model"
            raise FstlmError("tokens alone cannot hear audio", remedy=remedy)
        for turn, (seconds, _) in zip(turns, parallel.each(audio.checked, turns)):
            if self.acoustics.whisper:
                self.acoustics.whisper.check_length(int(seconds * rate), turn.place or Place(str(turn.audio)))
        return self.of_signals(turns, (audio.signal(str(turn.audio_path), rate) for turn in turns))

    def checked(self, scores: Array, turn: Turn) -> Array:
        """A turn's scores as log probabilities."""
        tokens = self.acoustics.tokens
        assert tokens is not None
        try:
            log_probs = log_probs_of(scores, tokens)
            require_own_blank(log_probs, tokens)
        except FstlmError as error:
            cause = f"{turn.id}: {error.cause}" if turn.id != "" else error.cause
            raise FstlmError(cause, turn.place, error.remedy) from error
        return log_probs

    def ctc_alone(self) -> CtcRecognizer:
        """The search that takes scores, where there is no Whisper."""
        if self._ctc is None or self._whisper:
            raise FstlmError("Whisper takes audio, and not scores", remedy="give a CTC model's --tokens")
        return self._ctc

    def _graphs(self, tokens: Tokens, like: StateGraphs | None, most_looked_ahead: int = 0) -> StateGraphs:
        language = self.options.language or language_tag(self.lm, self.grammar)
        lexicon = like.lexicon if like else Lexicon(tokens, language)
        return StateGraphs(self.lm, self.grammar, lexicon, like, most_looked_ahead)

    def _ctc_recognizer(self, graphs: StateGraphs) -> CtcRecognizer:
        if self.acoustics.whisper:  # the user's weights and beam are then Whisper's
            return CtcRecognizer(graphs, Options(), SEARCH.partner_nbest)
        options = self.options
        if self.acoustics.ctc and options.frame_seconds is None:
            options = replace(options, frame_seconds=self.acoustics.ctc.seconds_per_frame)
        usual_nbest = SEARCH.model_nbest if isinstance(self.lm, LanguageModel) else 1
        return CtcRecognizer(graphs, options, options.nbest or usual_nbest)
