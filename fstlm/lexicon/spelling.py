"""The lexicon of a neural recognizer: each word's spoken forms, in the characters that its tokens write."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.lexicon.alphabets import Substitutes, character_class
from fstlm.lexicon.cutting import TokenIds, cut
from fstlm.lexicon.languages import language_of
from fstlm.lexicon.spoken_forms import LONGEST_ACRONYM, NO_VOWELS, spoken_forms
from fstlm.lexicon.token_set import Tokens, searched
from fstlm.text.strings import Strings, from_arrow
from fstlm.text.vocabulary import MARKERS, Vocabulary

if TYPE_CHECKING:
    import pyarrow as pa

_COMMON_LETTERS = (*range(0x530), *range(0x1E00, 0x1F00))  # Latin, Greek and Cyrillic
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
        """Spell every word but the markers. A word that is said as it is written costs no Python call."""
        import pyarrow.compute as pc

        written = vocabulary.strings.to_arrow()
        lower = pc.utf8_lower(written)
        if _is_in_capitals(vocabulary):
            written = lower
        is_plain = _matches(written, self._plain_word) & ~_matches(lower, self._short_form)
        unusual = np.flatnonzero(~is_plain)[len(MARKERS) :]
        forms = list(map(self.spellings_of, Strings.from_arrow(written).take(unusual).tolist()))
        plain = np.flatnonzero(is_plain)
        plain, plain_texts = self._fitted(plain, Strings.from_arrow(lower).take(plain))
        words = np.concatenate([plain, unusual.repeat(np.fromiter(map(len, forms), np.int64))])
        texts = Strings.concatenate([plain_texts, Strings.of(chain.from_iterable(forms))])
        is_spelled = np.bincount(words, minlength=len(vocabulary)) > 0
        return _by_word(words, texts, np.flatnonzero(~is_spelled)[len(MARKERS) :])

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
        kept = np.flatnonzero(_matches(vocabulary.strings.to_arrow(), self._writable_word))
        spoken = np.flatnonzero(~np.isin(spellings.words, kept))
        words = np.concatenate([kept, spellings.words.take(spoken)])
        texts = Strings.concatenate([vocabulary.strings.take(kept), spellings.texts.take(spoken)])
        return _by_word(words, texts, np.setdiff1d(spellings.unspellable, kept))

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
        if self._substitutes is None:
            return form
        form = form.translate(self._substitutes)
        return None if Substitutes.LACKING in form else form

    def _fitted(self, words: Array, texts: Strings) -> tuple[Array, Strings]:
        """`_in_alphabet` for many plain words: those that can be spelled, in a new order, and their texts."""
        if self._substitutes is None:
            return words, texts
        needs_change = _matches(texts.to_arrow(), character_class(self._substitutes.alphabet, negated=True))
        if not needs_change.any():
            return words, texts
        joined = texts.take(np.flatnonzero(needs_change)).followed_by("\0").codes.tobytes().decode()
        changed = Strings.of(joined.translate(self._substitutes).split("\0")[:-1])
        possible = np.flatnonzero(~_matches(changed.to_arrow(), Substitutes.LACKING))
        words = np.concatenate([words[~needs_change], words[needs_change].take(possible)])
        return words, Strings.concatenate([texts.take(np.flatnonzero(~needs_change)), changed.take(possible)])

    @cached_property
    def _substitutes(self) -> Substitutes | None:
        return None if self.tokens.alphabet is None else Substitutes(self.tokens.alphabet)

    @cached_property
    def _plain_word(self) -> str:
        """For RE2: the words whose one spoken form is their lower case, but for those of `_short_form`."""
        letters = {*map(chr, _COMMON_LETTERS), *(self.tokens.alphabet or ())}
        small = {one for one in letters if one.isalpha() and one == one.lower() and one != "ʼ"}
        capitals = {one.upper() for one in small if one.upper().lower() == one}
        rest = character_class(small)
        return f"^{character_class(small | capitals)}{rest}*(?:'{rest}+)?$"

    @cached_property
    def _writable_word(self) -> str:
        """For RE2: words that the tokens write as they are, but for markers and names such as `hall_lamp`."""
        if self.tokens.alphabet is None:
            return r"^[^_<\[]+$"
        texts = {text.decode(errors="replace") for text in self.tokens.written if text}
        return f"^{character_class({text for text in texts if len(text) == 1} - set('_<['))}+$"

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


def _matches(texts: "pa.Array", pattern: str) -> Array:
    """A mask of the texts in which RE2 finds the pattern."""
    import pyarrow as pa
    import pyarrow.compute as pc

    return from_arrow(pc.match_substring_regex(texts, pattern).cast(pa.uint8()), np.bool_)


def _by_word(words: Array, texts: Strings, unspellable: Array) -> Spellings:
    order = np.argsort(words, kind="stable")
    return Spellings(words.take(order).astype(np.int32), texts.take(order), unspellable.astype(np.int32))
