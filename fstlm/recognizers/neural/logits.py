"""The constraint as a logits processor for transformers' `generate`."""

import math
from typing import TYPE_CHECKING

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.search.graph import SearchGraph
from fstlm.search.whisper.constraint import TokenConstraint, Written, likeliest_tokens
from fstlm.search.whisper.prefixes import PrefixReader
from fstlm.search.whisper.prompt import prompt_tokens
from fstlm.search.whisper.settings import WHISPER

if TYPE_CHECKING:
    import torch

_ENDS = ("<|endoftext|>", "</s>", "<|end_of_text|>", "<eos>")


class GrammarLogitsProcessor:
    """Leaves only tokens that can go on to a sentence, and adds the language model's weighted ln p to them.

    The transcript is what follows the last special token of a row, so any prompt is passed over. Nothing
    is kept between calls but a cache, and one processor serves any number of `generate` calls in turn.
    """

    def __init__(self, graph: SearchGraph, lm_weight: float | None = None) -> None:
        tokens = graph.lexicon.tokens
        ends = [tokens.symbols.index(end) for end in _ENDS if end in tokens.symbols]
        if tokens.blank is not None or not ends:
            cause = "these are not the tokens of a model that writes text a token at a time"
            raise FstlmError(cause, Place(tokens.name), "give those of a model such as openai/whisper-base")
        default_weight = WHISPER.grammar_weight if graph.is_network else WHISPER.model_weight
        self._graph, self._tokens, self._end = graph, tokens, ends[0]
        self._lm_weight = default_weight if lm_weight is None else lm_weight
        self._constraint = TokenConstraint(PrefixReader(graph), graph.lexicon)
        self._texts: dict[tuple[int, ...], Written | None] = {}

    @property
    def prompt_ids(self) -> "torch.Tensor":
        """Sentences of the grammar, for the argument of Whisper's `generate` that has this name."""
        import torch

        return torch.tensor(prompt_tokens(self._graph.lm, self._graph.lexicon, WHISPER), dtype=torch.long)

    def __call__(self, input_ids: "torch.Tensor", scores: "torch.Tensor") -> "torch.Tensor":
        if scores.shape[-1] != len(self._tokens):
            cause = f"has {len(self._tokens):,} tokens, but the model scores {scores.shape[-1]:,}"
            raise FstlmError(cause, Place(self._tokens.name), "give the tokens of the model that generates")
        transcripts = [self._transcript(row) for row in input_ids.tolist()]
        self._texts = {transcript: self._text(transcript) for transcript in transcripts}
        rows = scores.detach().float().cpu().numpy()
        added = [self._additions(self._texts[transcript], row) for transcript, row in zip(transcripts, rows)]
        return scores + scores.new_tensor(np.stack(added))

    def text(self, ids: "torch.Tensor | list[int]") -> str | None:
        """One row of `generate`'s result in the user's spelling. None if it was cut off before its end."""
        row = [int(token) for token in ids]
        while row and not self._writes(row[-1]):
            row.pop()
        text = self._text(self._transcript(row))
        reading = text and self._constraint.finish(text)
        return " ".join(reading.words) if reading else None

    def _writes(self, token: int) -> bool:
        return 0 <= token < len(self._tokens) and self._tokens.written[token] is not None

    def _transcript(self, row: list[int]) -> tuple[int, ...]:
        start = len(row)
        while start and self._writes(row[start - 1]):
            start -= 1
        return tuple(row[start:])

    def _text(self, transcript: tuple[int, ...]) -> Written | None:
        known = len(transcript) - 1 if transcript and transcript[:-1] in self._texts else 0
        text = self._texts[transcript[:known]] if known else self._constraint.start
        for token in transcript[known:]:
            text = text and self._constraint.after(text, token)
        return text

    def _additions(self, text: Written | None, row: Array) -> Array:
        """-inf but for the tokens that fit, of those that the model likes or that spell the grammar."""
        added = np.full(len(row), -np.inf, np.float32)
        if text is None:  # a beam that was filled with a forbidden token, for want of others
            added[self._end] = 0.0
            return added
        favorites = likeliest_tokens(row, WHISPER.tried_tokens, math.inf)
        spelling = self._constraint.spelling_tokens(text)
        spelling = spelling[np.argsort(-row[spelling])[: WHISPER.tried_tokens]]
        for token in np.union1d(favorites, spelling).tolist():
            if longer := self._constraint.after(text, token):
                added[token] = self._lm_weight * (text.cost - longer.cost)
        if reading := self._constraint.finish(text):
            added[self._end] = self._lm_weight * (text.cost - reading.cost)
        return added
