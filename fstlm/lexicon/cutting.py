"""Cutting spelled words into tokens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array, offsets_of
from fstlm.base.errors import FstlmError, Place
from fstlm.lexicon.token_set import Tokens
from fstlm.text.strings import Strings


@dataclass(frozen=True, eq=False)
class TokenIds:
    """The tokens of many texts, end to end. Indexing or iterating gives a list of ids for each text."""

    ids: Array  # int32
    offsets: Array  # int64, from 0

    @classmethod
    def of(cls, rows: list[list[int]]) -> "TokenIds":
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls(np.fromiter(chain.from_iterable(rows), np.int32), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> list[int]:
        return self.ids[self.offsets[row] : self.offsets[row + 1]].tolist()

    def __iter__(self) -> Iterator[list[int]]:
        ids = self.ids.tolist()
        return (ids[start:stop] for start, stop in pairwise(self.offsets.tolist()))


def cut(texts: Strings, tokens: Tokens) -> TokenIds:
    """See `Lexicon.token_ids`."""
    if tokens.kind == "letters" and all(len(piece) == 1 for piece in _characters(tokens)):
        return _letter_by_letter(texts, tokens)
    strings = texts.tolist()
    if tokens.tokenizer is None:
        return _by_longest_match(strings, tokens)
    rows = tokens.tokenizer([tokens.in_case(text) for text in strings])
    cuts = TokenIds.of([row if text else [] for text, row in zip(strings, rows)])
    writes = np.array([piece is not None for piece in tokens.written] + [False])
    if len(wrong := np.flatnonzero(~writes.take(cuts.ids, mode="clip"))):
        raise _unspellable(strings[np.searchsorted(cuts.offsets, wrong[0], "right") - 1], tokens)
    return cuts


def _token_of_piece(tokens: Tokens) -> dict[bytes, int]:
    """The token for each piece or written text. One that writes it exactly wins; a fallback byte loses."""
    by_preference = sorted(range(len(tokens)), key=lambda token: (tokens.symbols[token][:3] != "<0x", -token))
    table = {tokens.pieces[token]: token for token in by_preference}
    for token in by_preference:
        if (written := tokens.written[token]) and tokens.case == "upper" and written.isupper():
            table[written.lower()] = token
        table[written] = token
    return {text: token for text, token in table.items() if text and (tokens.has_boundary or text != b" ")}


def _characters(tokens: Tokens) -> dict[str, int]:
    return {piece.decode(errors="replace"): token for piece, token in _token_of_piece(tokens).items()}


def _letter_by_letter(texts: Strings, tokens: Tokens) -> TokenIds:
    offsets, codes = texts.offsets, texts.codes
    if tokens.has_boundary:
        is_said = np.diff(offsets) > 0
        offsets, codes = offsets + offsets_of(is_said), np.insert(codes, offsets[1:][is_said], ord(" "))
    points = np.frombuffer(codes.tobytes().decode().encode("utf-32-le"), np.uint32)
    offsets = offsets - np.searchsorted(np.flatnonzero(codes >> 6 == 2), offsets)  # less continuation bytes
    characters = _characters(tokens)
    table = np.full(ord(max(characters)) + 2, -1, np.int32)
    table[list(map(ord, characters))] = list(characters.values())
    ids = table.take(points, mode="clip")
    if len(wrong := np.flatnonzero(ids < 0)):
        raise _unspellable(texts[int(np.searchsorted(offsets, wrong[0], "right")) - 1], tokens)
    return TokenIds(ids, offsets)


def _by_longest_match(texts: list[str], tokens: Tokens) -> TokenIds:
    if tokens.kind in ("sentencepiece", "bytes"):
        progress.note(
            f"{tokens.name} does not say how words are cut, so the longest pieces are taken; "
            "give tokenizer.json or the SentencePiece model to cut them as the model does"
        )
    table = _token_of_piece(tokens)
    pattern = re.compile(b"|".join(map(re.escape, sorted(table, key=len, reverse=True))) + b"|.", re.DOTALL)
    bounded = "{}" if not tokens.has_boundary else "{} " if tokens.kind == "letters" else " {}"
    rows = []
    for text in texts:
        try:
            rows.append(
                [table[piece] for piece in pattern.findall(bounded.format(text).encode())] if text else []
            )
        except KeyError:
            raise _unspellable(text, tokens) from None
    return TokenIds.of(rows)


def _unspellable(text: str, tokens: Tokens) -> FstlmError:
    return FstlmError(f"these tokens cannot spell {text!r}", Place(tokens.name), "write it as it is said")
