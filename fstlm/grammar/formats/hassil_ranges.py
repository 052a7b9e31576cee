"""The numbers of hassil's ranges, as they are said and as they are typed."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from fstlm.base import progress
from fstlm.grammar.tree import Choice
from fstlm.text import scripts
from fstlm.text.reading import split_words, tidy

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

MOST_NUMBERS = 100_000  # in one range
_TENTHS = {"": (), "halves": (5,), "tenths": range(1, 10)}  # that a range's `fractions` add to each number
_UNSAID_STYLES = ("-financial", "-days")  # CLDR's numerals for checks, and for days of the lunar month


def numbers_in(fields: Mapping[str, Any]) -> list[float]:
    """The numbers of a range. Raises ValueError if there are none, or too many."""
    whole = range(int(fields["from"]), int(fields["to"]) + 1, int(fields.get("step") or 1))
    tenths = _TENTHS[fields.get("fractions") or ""]
    surplus = whole[MOST_NUMBERS // (1 + len(tenths)) :]  # len() fails on a huge range
    if not whole or whole.step < 0 or surplus:
        raise ValueError
    return [number for start in whole for number in (start, *(start + tenth / 10 for tenth in tenths))]


@lru_cache(maxsize=1 << 14, typed=True)
def number_forms(number: float, language: str, has_digits: bool) -> Choice:
    """All that hassil accepts for a number. Digits have the weight 0, unless `language` has no words."""
    said, typed = _number_words(number, language) if language else ([], [])
    if has_digits or not said:
        digits = str(number)
        padded = [f"{number:02}", f"{number}.0", f"{number},0"] if isinstance(number, int) else []
        said, typed = said or [digits], [*typed, digits, digits.replace(".", ","), *padded]
    weights = dict.fromkeys(said, 1.0) | {form: 0.0 for form in typed if form not in said}
    return Choice(tuple(weights), tuple(weights.values()))


def is_spelled_as(digits: str, words: set[str], language: str) -> bool:
    """Whether one of the words is this whole number."""
    return (
        digits.isdecimal() and len(digits) < 10 and bool(words & {*_number_words(int(digits), language)[0]})
    )


@lru_cache(maxsize=1 << 14, typed=True)
def _number_words(number: float, language: str) -> tuple[list[str], list[str]]:
    """Every gender and case, with its hyphens and without them; and the forms that are only written."""
    from unicode_rbnf.engine import RbnfError

    said, typed = list[str](), list[str]()
    try:
        speller = _speller(language)
        styles = speller.format_number(number).text_by_ruleset if speller else {}
    except (RbnfError, ValueError):
        styles = {}
    for style, form in styles.items():
        form = " ".join(split_words(tidy(form)))
        if scripts.has_unspaced(form):
            form = scripts.split_unspaced(form)
        (typed if style.endswith(_UNSAID_STYLES) else said).extend((form, form.replace("-", " ")))
        typed.append(form.replace("ß", "ss"))
    return said, typed


@lru_cache
def _speller(language: str) -> "RbnfEngine | None":
    from hassil.numbers import get_rbnf_engine

    try:
        return get_rbnf_engine(language)
    except ValueError:
        progress.note(f"hassil cannot spell numbers in the language {language}, so ranges are in digits")
        return None
