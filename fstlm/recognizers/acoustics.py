"""The neural side of a decoder. Torch is imported only if a model is named."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fstlm.base.errors import FstlmError
from fstlm.lexicon.tokens import Tokens, read_tokens

if TYPE_CHECKING:
    from fstlm.recognizers.neural import ctc, whisper


class Acoustics:
    """A CTC model's tokens, that model itself, Whisper, or both models."""

    def __init__(self, names: Sequence[str], tokens: Tokens | None) -> None:
        self.ctc: ctc.CtcModel | None = None
        self.whisper: whisper.WhisperModel | None = None
        self.tokens = tokens
        if names:
            self._load(names)
        if self.tokens is not None:
            self.tokens.require_blank()

    @property
    def rate(self) -> int | None:
        """Of the audio that it takes; None if it takes only scores."""
        model = self.whisper or self.ctc
        return model.rate if model else None

    def _load(self, names: Sequence[str]) -> None:
        from fstlm.recognizers.neural.loading import kind_of

        by_kind = {kind_of(name): name for name in names}
        if len(by_kind) < len(names):
            raise FstlmError(
                "two acoustic models are of one kind", remedy="give one CTC model, and one Whisper"
            )
        if "ctc" not in by_kind and self.tokens is not None:
            raise FstlmError("--tokens is for a CTC model or its scores", remedy="leave it out for Whisper")
        if "ctc" in by_kind:
            from fstlm.recognizers.neural.ctc import CtcModel

            self.ctc = CtcModel(by_kind["ctc"])
            self.tokens = self.tokens or read_tokens(by_kind["ctc"])
        if "whisper" in by_kind:
            from fstlm.recognizers.neural.whisper import WhisperModel

            self.whisper = WhisperModel(by_kind["whisper"])
        if self.ctc and self.ctc.rate != self.rate:
            raise FstlmError(f"the two acoustic models take {self.rate} and {self.ctc.rate} Hz")
