"""Cutting text that has no spaces into the words of a vocabulary."""

from weakref import WeakKeyDictionary

from fstlm.text import scripts
from fstlm.text.vocabulary import Vocabulary

_FIRST_UNSPACED_BYTE = 0xE0  # UTF-8 spells U+0800 and above with it or a higher one
_LONGEST_WORD = 24  # characters
_segmenters: "WeakKeyDictionary[Vocabulary, Segmenter]" = WeakKeyDictionary()


def may_have_unspaced(vocabulary: Vocabulary) -> bool:
    """A quick test, whose no is sure."""
    return bool(vocabulary.strings.codes.max() >= _FIRST_UNSPACED_BYTE)


def segmenter_of(vocabulary: Vocabulary) -> "Segmenter":
    if vocabulary not in _segmenters:
        _segmenters[vocabulary] = Segmenter(vocabulary)
    return _segmenters[vocabulary]


class Segmenter:
    """Finds the cut with the fewest unknown characters, and then with the fewest words."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        words = vocabulary.words if may_have_unspaced(vocabulary) else []
        self._known = frozenset(filter(scripts.has_unspaced, words))
        self._longest = min(max(map(len, self._known), default=1), _LONGEST_WORD)
        self.is_of_characters = bool(self._known) and self._longest == 1

    def __call__(self, lines: str) -> str:
        """With spaces inside the runs of unspaced scripts that are no words of the vocabulary."""
        if self._longest == 1:
            return scripts.split_unspaced(lines)
        return scripts.pattern(r"[^\x00-\x20]+").sub(lambda run: self._cut(run[0]), lines)

    def _cut(self, run: str) -> str:
        if run in self._known or not scripts.has_unspaced(run):
            return run
        units = scripts.units_of(run)
        best = [(0, 0, 0)]  # up to each unit: unknown units, words, and where the last word starts
        for end in range(1, len(units) + 1):
            starts = range(max(end - self._longest, 0), end)
            cuts = [(*best[start][:2], start) for start in starts if "".join(units[start:end]) in self._known]
            unknown, count, start = min([*cuts, (best[-1][0] + 1, best[-1][1], end - 1)])
            best.append((unknown, count + 1, start))
        words, end = [], len(units)
        while end:
            words.append("".join(units[best[end][2] : end]))
            end = best[end][2]
        return " ".join(reversed(words))
