"""A neural recognizer's tokens, and the text that each of them writes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.lexicon.spoken_forms import is_silent
from fstlm.text.vocabulary import MARKERS, Vocabulary

Kind = Literal["letters", "sentencepiece", "wordpiece", "bytes"]
Tokenizer = Callable[[list[str]], list[list[int]]]  # cuts texts as if each came after a space

WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"  # SentencePiece's space
_BRACKETED = re.compile(r"<.*\w.*>|\[.*\w.*\]")
_FALLBACK_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_ONE_WORD = re.compile(r"[^\s\x00-\x20\u200b\ufeff]+")
_JOINS_WORDS = "-\N{HYPHEN}\N{EN DASH}\N{EM DASH}/_"


@dataclass(frozen=True, eq=False, repr=False)
class Tokens:
    """The output units of a recognizer: one for each column of its scores.

    Attributes:
        name: Where they came from, for messages.
        symbols: Each token as the model spells it, by id.
        blank: The id of CTC's blank. None for a model that has none, such as Whisper.
        kind: How symbols stand for text. Letters have a token between words. SentencePiece starts a word with
            `▁`, and WordPiece continues one with `##`. Byte-level BPE has a character for each byte.
        delimiter: Among letters, the id of the token between words.
        special: Ids that write nothing, beyond the blank and those in brackets, as `<unk>` is.
        added: Ids whose symbols are plain text whatever the kind.
        tokenizer: The model's own way to cut text, where its files tell it.
        folder: Where the model's other files lie, if the tokens are among them.
    """

    name: str
    symbols: tuple[str, ...]
    blank: int | None
    kind: Kind = "letters"
    delimiter: int | None = None
    special: frozenset[int] = frozenset()
    added: frozenset[int] = frozenset()
    tokenizer: Tokenizer | None = None
    folder: Path | None = None

    def __len__(self) -> int:
        return len(self.symbols)

    def __repr__(self) -> str:
        return f"<Tokens of {self.name}: {len(self):,}, {self.kind}, {self.case} case>"

    @cached_property
    def written(self) -> tuple[bytes | None, ...]:
        """What each token writes, with its capitals and punctuation. None for blank and special tokens.

        The word boundary is a space. A token of byte-level BPE may hold part of a character.
        """
        return tuple(map(self._written, range(len(self)), self.symbols))

    def _written(self, token: int, symbol: str) -> bytes | None:
        if token == self.delimiter:
            return b" "
        if token == self.blank or token in self.special or not symbol:
            return None
        if symbol[0] in "<[" and _BRACKETED.fullmatch(symbol):
            byte = _FALLBACK_BYTE.fullmatch(symbol)
            return bytes.fromhex(byte[1]) if byte else None
        if self.kind == "bytes" and token not in self.added:
            return symbol.translate(_byte_of_character()).encode("latin-1", "replace")
        if self.kind == "wordpiece":
            symbol = symbol[2:] if symbol.startswith("##") else f" {symbol}"
        return symbol.replace(WORD_START, " ").encode(errors="replace")

    @cached_property
    def pieces(self) -> tuple[bytes | None, ...]:
        """`written` as `searched` gives it. Punctuation alone is b"", or b" " if it parts words."""
        return tuple(
            text and searched(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")
            for text in self.written
        )

    @cached_property
    def has_boundary(self) -> bool:
        """Whether the tokens show where words end. Those of a model for Chinese may not."""
        return any(b" " in text for text in self.written if text)

    @cached_property
    def case(self) -> Literal["lower", "upper", "mixed"]:
        """Of the letters that the model writes. Bytes that it may fall back on do not count."""
        texts = (text for text, symbol in zip(self.written, self.symbols) if text and symbol[:3] != "<0x")
        letters = set(b" ".join(texts).decode(errors="ignore"))
        lower, upper = sum(map(str.islower, letters)), sum(map(str.isupper, letters))
        # A model in capitals may keep a few letters that have none, as "ß".
        return "lower" if not upper else "upper" if upper > 4 * lower else "mixed"

    @cached_property
    def alphabet(self) -> frozenset[str] | None:
        """The characters that a piece writes by itself. None if bytes can spell every character."""
        pieces = {piece for piece in self.pieces if piece}
        if all(bytes([byte]) in pieces for byte in range(0x80, 0xC0)):
            return None
        texts = (piece.decode(errors="replace") for piece in pieces)
        return frozenset(text for text in texts if len(text) == 1)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The symbols as words of a model or a table, where none may be empty or hold a space."""
        return tuple(
            symbol if _ONE_WORD.fullmatch(symbol)
            else "<blk>" if token == self.blank
            else "<space>" if token == self.delimiter
            else f"<token{token}>"
            for token, symbol in enumerate(self.symbols)
        )  # fmt: skip

    def ids_of(self, vocabulary: Vocabulary) -> Array:
        """For a model over `names`, the token of each of its words. -1 for markers and for other words."""
        ids = np.full(len(vocabulary) + 1, -1, np.int32)
        ids[vocabulary.ids(self.names, missing=len(vocabulary))] = np.arange(len(self))
        ids[: len(MARKERS)] = -1
        return ids[:-1]

    def in_case(self, text: str) -> str:
        """Lower-case text in the case that the model writes."""
        if self.case != "upper":
            return text
        return "ß".join(part.upper() for part in text.split("ß"))

    def require_blank(self) -> int:
        """The blank, for a job that needs a CTC model."""
        if self.blank is None:
            cause = "these tokens have no blank, so they are not those of a CTC model"
            raise FstlmError(
                cause, Place(self.name), "give the tokens of a model such as wav2vec2 or Parakeet"
            )
        return self.blank


class _Searched(dict[int, str]):
    """A table for `str.translate` that fills itself, since few of Unicode's characters ever come."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character in "'’":
            self[code] = "'"
        elif character.isspace() or character in _JOINS_WORDS:
            self[code] = " "
        elif is_silent(character) and not "\udc80" <= character <= "\udcff":  # those stand for lone bytes
            self[code] = ""
        else:
            self[code] = character.lower()[0]
        return self[code]


_SEARCHED = _Searched()


def searched(text: str) -> str:
    """Text in lower case, with one space for spaces and hyphens, and no other punctuation but apostrophes."""
    text = text.translate(_SEARCHED)
    return re.sub(" +", " ", text) if "  " in text else text


@cache
def _byte_of_character() -> Mapping[int, int]:
    """Byte-level BPE shows the bytes that do not print as the characters from U+0100 on."""
    hidden = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return {0x100 + place: byte for place, byte in enumerate(hidden)}
