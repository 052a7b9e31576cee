"""The lexicon of a neural recognizer: each word's spoken forms, in the characters that its tokens write."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.lexicon.cutting import TokenIds, cut
from fstlm.lexicon.languages import language_of
from fstlm.lexicon.spoken_forms import LONGEST_ACRONYM, NO_VOWELS, spoken_forms
from fstlm.lexicon.token_set import Tokens, searched
from fstlm.text.strings import Strings, from_arrow
from fstlm.text.vocabulary import MARKERS, Vocabulary

_NOISE_MARK = re.compile(r"<[^\W\d][\w-]*>|\[[^\W\d][\w-]*\]")  # as <sil> or [laughter]


@dataclass(frozen=True, eq=False)
class Spellings:
    """A row for each spoken form of each word, by word id, and a word's likeliest form first.

    Attributes:
        words: The int32 word id of each row.
        texts: Each row in the alphabet of `Tokens.pieces`, with a space between words and none at the ends.
            It is empty where the word may be silent.
        unspellable: The ids of the words that have no row.
    """

    words: Array
    texts: Strings
    unspellable: Array


@dataclass(frozen=True, eq=False)
class Lexicon:
    """From written words to a model's tokens. `language` is a tag such as `sv`, and English by default."""

    tokens: Tokens
    language: str | None = None

    def spell(self, vocabulary: Vocabulary) -> Spellings:
        """Spell every word but the markers. Only words that need more than lower case cost a Python call."""
        import pyarrow.compute as pc

        written = vocabulary.strings.to_arrow()
        lower = pc.utf8_lower(written)
        if _is_in_capitals(vocabulary):
            written = lower
        is_unusual = pc.match_substring_regex(written, f"^(?:{self._plain_word})$")
        is_unusual = pc.or_(pc.invert(is_unusual), pc.match_substring_regex(lower, self._short_form))
        rows = np.ones(len(vocabulary), np.int64)
        unusual = from_arrow(pc.indices_nonzero(is_unusual), np.int64)[len(MARKERS) :]
        forms = [self.spellings_of(word) for word in Strings.from_arrow(written).take(unusual).tolist()]
        rows[: len(MARKERS)], rows[unusual] = 0, list(map(len, forms))
        words = np.repeat(np.arange(len(vocabulary), dtype=np.int32), rows)
        extra = Strings.of(form for word in forms for form in word)
        has_forms = np.zeros(len(vocabulary), bool)
        has_forms[unusual] = True
        sources = words.copy()
        sources[has_forms.take(words)] = np.arange(len(vocabulary), len(vocabulary) + len(extra))
        texts = Strings.concatenate([Strings.from_arrow(lower), extra]).take(sources)
        return Spellings(words, texts, unusual[rows.take(unusual) == 0].astype(np.int32))

    def spellings_of(self, word: str) -> list[str]:
        """One word's rows of `spell`. Tokens with digits or signs also spell it as it is written."""
        if _NOISE_MARK.fullmatch(word):
            return [""]
        forms = spoken_forms(word, self.language)
        if _may_stay_written(word):
            forms.append(searched(word).strip())
        spelled = (self._in_alphabet(form) for form in forms)
        return list(dict.fromkeys(form for form in spelled if form is not None))

    def token_ids(self, texts: Strings | Iterable[str]) -> TokenIds:
        """The tokens of each text of `spell`, as the model's own tokenizer cuts it inside a sentence.

        The word boundary is included: after each word with letters, and before it with pieces. An empty text
        has no tokens, and one that cannot be spelled is an error.
        """
        return cut(texts if isinstance(texts, Strings) else Strings.of(texts), self.tokens)

    def transcribe(self, vocabulary: Vocabulary) -> Spellings:
        """`spell` as the model would write it: in its case, for decoders that compare text as it is.

        A model that writes both cases was trained on written text. There a word that its tokens can write has
        one row, which is the word itself, with its capitals, digits and punctuation.
        """
        import pyarrow.compute as pc

        spellings = self.spell(vocabulary)
        if self.tokens.case == "upper":
            upper = pc.replace_substring(pc.utf8_upper(spellings.texts.to_arrow()), "ẞ", "ß")
            return replace(spellings, texts=Strings.from_arrow(upper))
        if self.tokens.case == "lower" or _is_in_capitals(vocabulary):
            return spellings
        is_writable = pc.match_substring_regex(vocabulary.strings.to_arrow(), self._writable_word)
        kept = from_arrow(pc.indices_nonzero(is_writable), np.int64)
        spoken = np.flatnonzero(~np.isin(spellings.words, kept))
        words = np.concatenate([kept, spellings.words.take(spoken)]).astype(np.int32)
        order = np.argsort(words, kind="stable")
        texts = Strings.concatenate([vocabulary.strings.take(kept), spellings.texts.take(spoken)])
        return Spellings(words.take(order), texts.take(order), np.setdiff1d(spellings.unspellable, kept))

    def report(self, vocabulary: Vocabulary, spellings: Spellings) -> None:
        """Warn of the words that have no spelling, and stop if no word has one."""
        if len(spellings.unspellable):
            words = vocabulary.strings.take(spellings.unspellable).tolist()
            self.report_words(words, len(spellings.texts.codes) > 0, "never recognized")

    def report_words(self, unspellable: Sequence[str], has_others: bool, outcome: str) -> None:
        if unspellable and not has_others:
            cause = f"these tokens can spell none of the words ({listed(unspellable)})"
            raise FstlmError(cause, Place(self.tokens.name), "give the tokens of a model for their language")
        if unspellable:
            words = "1 word, which is" if len(unspellable) == 1 else f"{len(unspellable):,} words, which are"
            progress.log.warning(
                f"{self.tokens.name} cannot spell {words} {outcome}: {listed(unspellable, 10)}"
            )

    def _in_alphabet(self, form: str) -> str | None:
        """A spoken form without the accents and apostrophes that the tokens lack. None if they lack more."""
        if re.search(r"\d[.,:]\d", form):
            return None  # a search passes over punctuation, so "2.5" would be taken for "25"
        form = searched(form) if self.tokens.has_boundary else searched(form).replace(" ", "")
        alphabet = self.tokens.alphabet
        if alphabet is None or alphabet.issuperset(form):
            return form
        form = "".join(one if one in alphabet else _substitute(one, alphabet) for one in form)
        return form if alphabet.issuperset(form) else None

    @cached_property
    def _plain_word(self) -> str:
        """For RE2: the words whose one spelling is their lower case, but for those of `_short_form`."""
        if (alphabet := self.tokens.alphabet) is None:
            letters = {chr(code) for code in range(0x530)}  # Latin, Greek and Cyrillic
        else:
            letters = set(alphabet)
        small = sorted(one for one in letters if one.isalpha() and one == one.lower() and one not in "ʼς")
        capitals = [one.upper() for one in small if one.upper().lower() == one]
        first, rest = f"[{''.join(small + capitals)}]", f"[{''.join(small)}]"
        return f"{first}{rest}*" + (f"(?:'{rest}+)?" if alphabet is None or "'" in alphabet else "")

    @cached_property
    def _writable_word(self) -> str:
        """For RE2: words that the tokens write as they are, but for markers and names such as `hall_lamp`."""
        if self.tokens.alphabet is None:
            return r"^[^_<\[]+$"
        texts = {text.decode(errors="replace") for text in self.tokens.written if text}
        codes = sorted(ord(text) for text in texts if len(text) == 1 and text not in "_<[")
        return "^[" + "".join(f"\\x{{{code:x}}}" for code in codes) + "]+$"

    @cached_property
    def _short_form(self) -> str:
        return f"^(?:{'|'.join([NO_VOWELS, *language_of(self.language).abbreviations])})(?:'|$)"


def _is_in_capitals(vocabulary: Vocabulary) -> bool:
    """Whether capitals are the style of the whole, as in LibriSpeech, and no sign of an acronym."""
    words = [vocabulary[word] for word in range(len(MARKERS), len(vocabulary), len(vocabulary) // 64 + 1)]
    capitals = [word for word in words if word.isupper()]
    is_long = [word.isalpha() and len(word) > LONGEST_ACRONYM for word in capitals]
    return len(capitals) > 0.9 * sum(word.lower() != word.upper() for word in words) and any(is_long)


def _may_stay_written(word: str) -> bool:
    """Whether the word has digits or signs, and means the same without its punctuation, as "-5" does not."""
    return bool(re.search(r"[\d%&@#$€£°+]", word)) and not re.search(r"^[-.,]\d|\d[.,:/]\d", word)


def _substitute(character: str, alphabet: frozenset[str]) -> str:
    """What a model writes in place of a character that it lacks. Other scripts are not transliterated."""
    parts = unicodedata.normalize("NFKD", character)
    if character == "'" or alphabet.issuperset(parts):
        return parts.strip("'")
    bare = "".join(part for part in parts if not "\u0300" <= part <= "\u036f")
    if not alphabet.issuperset(bare) and unicodedata.name(character, "").startswith("LATIN"):
        from anyascii import anyascii

        return anyascii(character).lower()
    return bare.replace("ς", "σ")
