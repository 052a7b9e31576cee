"""Scripts that are written without spaces between words, such as Chinese, Japanese and Thai.

Where nobody has marked their words, each character is one.
"""

import re
from functools import cache

UNSPACED = (
    "\u0e00-\u0fff"  # Thai, Lao and Tibetan
    "\u1000-\u109f\u1780-\u17ff"  # Myanmar and Khmer
    "\u2e80-\u2fdf\u3001-\u312f\u31a0-\u31ff"  # radicals, CJK punctuation, kana and bopomofo
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
    "\uff01-\uff0f\uff1a-\uff1f\uff61-\uff9f"  # full-width punctuation and half-width kana
)
CHARACTER = f"[{UNSPACED}]"
SPACE_BETWEEN = f"(?<={CHARACTER}) +(?={CHARACTER})"

_SYLLABLE = "[\u2e80-\U000323af]"  # of those, a character of Chinese or Japanese
_LETTERS_IN_SYLLABLE = 3
_LETTERS_TO_A_SPACE = 12  # at most, between marked words; they have about 5, and phrases 25 or more
_SAMPLED = 1 << 16  # characters


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compiled when it is first needed, since a class of so many characters takes milliseconds."""
    return re.compile(source)


def has_unspaced(text: str) -> bool:
    return not text.isascii() and pattern(CHARACTER).search(text) is not None


def units_of(word: str) -> list[str]:
    """Each character of these scripts, and each stretch of others."""
    return pattern(f"{CHARACTER}|[^{UNSPACED}]+").findall(word)


def is_segmented(text: str) -> bool | None:
    """Whether somebody has put spaces between the words of these scripts. None if it has none of them."""
    if text.isascii() or not (first := pattern(CHARACTER).search(text)):
        return None
    sample = text[first.start() : first.start() + _SAMPLED]
    characters = "".join(pattern(CHARACTER).findall(sample))
    letters = len(characters) + (_LETTERS_IN_SYLLABLE - 1) * len(pattern(_SYLLABLE).findall(characters))
    return _LETTERS_TO_A_SPACE * len(pattern(SPACE_BETWEEN).findall(sample)) >= letters


def split_unspaced(text: str) -> str:
    """With spaces around each character of these scripts. Lines stay where they are."""
    return text if text.isascii() else " ".join(pattern(f"({CHARACTER})").split(text))


def join_unspaced(text: str) -> str:
    """Without spaces between characters of these scripts."""
    return text if text.isascii() else pattern(SPACE_BETWEEN).sub("", text)
