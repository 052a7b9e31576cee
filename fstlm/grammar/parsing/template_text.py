"""A sentence as templates see it: without case, punctuation and skip words, and traced back to its words."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fstlm.grammar.templates import PUNCTUATION, Edge, Templates, fold
from fstlm.text import scripts

_BESIDE_UNSPACED = f"(?<={scripts.CHARACTER}) | (?={scripts.CHARACTER})"
_OUTSIDE_NUMBERS = r"(?<!\d) |[ _-](?!\d)"  # hyphens too, since they may stand for spaces
_TWO_UNSPACED = scripts.CHARACTER * 2
_BARED_MARKS = re.compile(rf"(?<!\S)[{PUNCTUATION}]+|[{PUNCTUATION}]+(?!\S)")
_SPARE_SPACES = re.compile(r"^ +| +$|(?<= ) +")


class Traced(NamedTuple):
    """Text, with the place that each of its characters came from."""

    text: str
    origins: list[int]

    def without(self, matches: Iterable[re.Match[str]]) -> "Traced":
        text, origins = self
        for match in reversed(list(matches)):
            start, end = match.span()
            text, origins = text[:start] + text[end:], origins[:start] + origins[end:]
        return Traced(text, origins)


class Utterance(NamedTuple):
    """One reading of a sentence."""

    shown: Traced  # what wildcards take their values from; its origins are the numbers of words
    matched: Traced  # folded, and without the spaces that do not count; its origins are places in `shown`

    def words_and_text(self, start: int, end: int) -> tuple[int, int, str]:
        """For some characters of `matched`: the first word, the one past the last, and the text."""
        first, last = self.matched.origins[start], self.matched.origins[end - 1]
        return self.shown.origins[first], self.shown.origins[last] + 1, self.shown.text[first : last + 1]


class Normalizer:
    """Reads sentences by the settings of some templates."""

    def __init__(self, templates: Templates) -> None:
        self.ignores_spaces = templates.ignores_spaces
        phrases = sorted({scripts.join_unspaced(fold(one)) for one in templates.skip_words}, key=len)
        one = "|".join(map(re.escape, reversed(phrases))) or "(?!)"
        one = f"(?:{one})" if self.ignores_spaces else rf"(?<!\w)(?:{one})(?!\w)"
        self._skipped: dict[Edge, re.Pattern[str]] = {
            None: re.compile(one),
            "start": re.compile(rf"(?:{one} ?)+$"),
            "end": re.compile(rf"^(?:{one} ?)+"),
        }

    def shown(self, sentence: str) -> Traced:
        """Without the punctuation at the ends of its words."""
        words, origins = [], []
        for number, word in enumerate(sentence.replace("’", "'").split(" ")):
            if word := word.strip(PUNCTUATION):
                words.append(word)
                origins += [number] * (len(word) + 1)
        shown = Traced(" ".join(words), origins[:-1])
        if scripts.has_unspaced(sentence) and (
            self.ignores_spaces or not scripts.pattern(_TWO_UNSPACED).search(sentence)
        ):
            return shown.without(scripts.pattern(scripts.SPACE_BETWEEN).finditer(shown.text))
        return shown

    def skipping(self, shown: Traced, wildcard_at: Edge) -> Traced:
        """Without skip words: all of them, or those at the end that is opposite a wildcard."""
        if not (found := list(self._skipped[wildcard_at].finditer(fold(shown.text)))):
            return shown
        shown = shown.without(found)
        shown = shown.without(_BARED_MARKS.finditer(shown.text))
        return shown.without(_SPARE_SPACES.finditer(shown.text))

    def utterance(self, shown: Traced) -> Utterance:
        matched = Traced(fold(shown.text), list(range(len(shown.text))))
        return Utterance(shown, matched.without(self._idle_spaces(matched.text)))

    def literal(self, piece: str) -> str:
        """A template's text as it would stand in `Utterance.matched`."""
        text = fold(" ".join(piece.split()))
        return Traced(text, []).without(self._idle_spaces(text)).text

    def _idle_spaces(self, text: str) -> Iterable[re.Match[str]]:
        if self.ignores_spaces:
            return scripts.pattern(_OUTSIDE_NUMBERS).finditer(text)
        return scripts.pattern(_BESIDE_UNSPACED).finditer(text) if scripts.has_unspaced(text) else ()
