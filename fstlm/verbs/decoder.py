"""`Decoder`: a grammar or model that is kept ready, for a program that decodes one turn after another."""

import copy
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fstlm.api.searchables import TokenSource, as_model_names, as_searchable, as_token_set
from fstlm.api.types import Source
from fstlm.base.errors import FstlmError, Place
from fstlm.ngram.classes.class_model import ClassModel
from fstlm.recognizers.acoustics import Acoustics
from fstlm.recognizers.decoding import NeuralDecoder
from fstlm.recognizers.options import Options
from fstlm.recognizers.streaming import Stream
from fstlm.text.files import FilePath
from fstlm.text.turns import Turn
from fstlm.wfst.network import Network


class Decoder:
    """Recognizes arrays: a CTC model's scores, which needs no torch, or audio.

    Args:
        lm: Any grammar, network or model.
        tokens: The CTC model's tokens: a file, a folder, the model's name, or a list of them by id.
        acoustic_model: In place of `tokens`, the name or folder of a CTC model or Whisper, or one of each.
        nbest: The most hypotheses for a turn.
        grammar: As for `decode`, and so are the other arguments.

    Example:
        >>> decoder = fstlm.Decoder(["no", "on"], tokens=["<blank>", "|", "N", "O"])
        >>> decoder(12 * np.eye(4)[[0, 3, 3, 0, 2, 1]]).hyps[0].text
        'on'
    """

    def __init__(
        self,
        lm: Source,
        tokens: TokenSource | None = None,
        acoustic_model: FilePath | Sequence[FilePath] | None = None,
        *,
        nbest: int = 1,
        grammar: Source | None = None,
        margin: float = 0.0,
        min_confidence: float | None = None,
        lm_weight: float | None = None,
        word_bonus: float | None = None,
        beam: float | None = None,
        language: str | None = None,
        frame_seconds: float | None = None,
    ) -> None:
        if tokens is None and acoustic_model is None:
            raise FstlmError(
                "a Decoder needs tokens or an acoustic_model", remedy="PocketSphinx runs in decode"
            )
        options = Options(
            nbest=nbest,
            margin=margin,
            min_confidence=min_confidence,
            lm_weight=lm_weight,
            word_bonus=word_bonus,
            beam=beam,
            language=language,
            frame_seconds=frame_seconds,
        )
        searched, beside = as_searchable(lm), None if grammar is None else as_searchable(grammar)
        acoustics = Acoustics(
            as_model_names(acoustic_model), None if tokens is None else as_token_set(tokens)
        )
        self._decoder = NeuralDecoder(searched, beside, acoustics, options)

    def __repr__(self) -> str:
        return f"<Decoder of {self._decoder.lm!r}>"

    @property
    def rate(self) -> int | None:
        """The sample rate of the audio that it takes. None if it has only tokens."""
        return self._decoder.acoustics.rate

    def __call__(self, array: ArrayLike, state: str | None = None) -> Turn:
        """One turn, from frames x tokens of logits or log probabilities, or from mono samples at `rate`.

        Samples are floats from -1 to 1, or 16-bit integers. `state` is the turn's dialogue state.
        """
        given, turn = np.asarray(array), Turn(state=state)
        if given.ndim != 1 or self.rate is None:
            return self._decoder.of_scores([turn], [given])[0]
        if given.dtype.kind != "f" and given.dtype != np.int16:
            raise FstlmError(f"the samples are {given.dtype}", remedy="give floats from -1 to 1, or int16")
        signal = given / 32768 if given.dtype == np.int16 else given
        return self._decoder.of_signals([turn], [np.nan_to_num(signal.astype(np.float32))])[0]

    def stream(self, state: str | None = None) -> Stream:
        """A turn whose scores come in chunks: `feed` each, and then `finish`."""
        return Stream(self._decoder, state)

    def with_members(self, name: str, members: Iterable[str] | Mapping[str, float] | Network) -> "Decoder":
        """A decoder with new members for one class, as `ClassModel.with_members` takes them.

        Only that class is spelled again, and the acoustic model is shared. This decoder stays as it is.
        """
        old = self._decoder
        if not isinstance(old.lm, ClassModel):
            raise FstlmError("this is not a class model", Place(old.lm.name), "train one with classes")
        new = copy.copy(self)
        new._decoder = NeuralDecoder(
            old.lm.with_members(name, members), old.grammar, old.acoustics, old.options, old
        )
        return new
