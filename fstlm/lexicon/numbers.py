"""Numbers in words, by the rules that Unicode's CLDR publishes for about ninety languages."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal

from fstlm.lexicon.languages import Language

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

_LONGEST_QUANTITY = 12  # more digits than this are a code, and are read one by one
_YEARS = range(1100, 2100)
# Rules for cheques, lunar dates and the like, in which nobody says a plain number.
_SPECIAL_RULES = re.compile("financial|days|plural")


def whole_number(digits: str, language: Language) -> list[str]:
    """The readings of ASCII digits: as a quantity, as a year, and digit by digit.

    In a language without rules, the one reading is the digits themselves.
    """
    if len(digits) > _LONGEST_QUANTITY or (len(digits) > 1 and digits[0] == "0"):
        return digit_by_digit(digits, language)
    number = int(digits)
    readings = cardinal(number, language)
    if number in _YEARS:
        year = _spelled(number, "YEAR", language.code)
        readings = [*year, *readings] if number >= 1900 else [*readings, *year]
    if language.is_english and len(digits) in (3, 4):
        readings += _in_english_pairs(number, language)
    if len(digits) > 2:
        readings += digit_by_digit(digits, language)
    return list(dict.fromkeys(readings))


def quantity(digits: str, language: Language) -> list[str]:
    """The readings of digits that are known to be no year or code, as those of "2,000" are."""
    is_short = len(digits) <= _LONGEST_QUANTITY
    return cardinal(int(digits), language) if is_short else digit_by_digit(digits, language)


def cardinal(number: int, language: Language) -> list[str]:
    """A quantity in each gender and case, the one used for counting first."""
    readings = list(_spelled(number, "CARDINAL", language.code)) or [str(number)]
    if language.is_english and number >= 100:
        with_and = _spelled(number, "CARDINAL", language.code, "spellout-cardinal-verbose")
        readings = list(dict.fromkeys([*readings, *with_and]))
        if str(number)[0] == "1":
            readings += [f"a {one[4:]}" for one in readings if one.startswith("one ")]
    return readings


def ordinal(digits: str, language: Language) -> list[str]:
    """Empty if the language has no rules for ordinals."""
    return list(_spelled(int(digits), "ORDINAL", language.code)) if len(digits) <= _LONGEST_QUANTITY else []


def digit_by_digit(digits: str, language: Language) -> list[str]:
    words = [cardinal(int(digit), language)[0] for digit in digits]
    if words == list(digits):
        return [digits]
    reading = " ".join(words)
    return [reading, reading.replace("zero", "oh")] if language.is_english and "0" in digits else [reading]


def decimal(whole: str, decimals: str, language: Language) -> list[str]:
    """Empty if the language has no word for the decimal mark."""
    point = _decimal_mark(language.code)
    if not point:
        return []
    heads = quantity(whole or "0", language)[:2]
    tails = digit_by_digit(decimals, language)
    if len(decimals) == 2 and decimals[0] != "0":
        tails += cardinal(int(decimals), language)[:1]
    readings = [f"{head} {point} {tail}" for head in heads for tail in tails]
    if language.is_english and whole in ("", "0"):
        readings += [f"{point} {tail}" for tail in tails]
    elif language.is_english and decimals == "5":
        readings.append(f"{heads[0]} and a half")
    return readings


def clock_time(hour: int, minute: int, language: Language) -> list[str]:
    hours, minutes = cardinal(hour, language)[0], cardinal(minute, language)[0]
    padded = digit_by_digit(f"{minute:02}", language)[::-1] if minute < 10 else [minutes]
    readings = [f"{hours} {one}" for one in padded] if minute else [hours]
    if language.hour:
        readings.insert(0, f"{hours} {language.hour} {minutes if minute else ''}".strip())
    if language.is_english:
        following = cardinal(hour % 12 + 1, language)[0]
        readings += {
            0: [f"{hours} o'clock" if hour <= 12 else f"{hours} hundred"],
            15: [f"quarter past {hours}"],
            30: [f"half past {hours}"],
            45: [f"quarter to {following}"],
        }.get(minute, [])
    return readings


def decade(digits: str, language: Language) -> list[str]:
    """The readings of the digits and an "s": "eighties", "nineteen nineties"."""
    reading = whole_number(digits, language)[0]
    return [re.sub("y$", "ie", reading) + "s"] if language.is_english else [f"{reading} s"]


def fraction(above: int, below: int, follows_number: bool, language: Language) -> list[str]:
    count = cardinal(above, language)[0]
    readings = [f"{count} {cardinal(below, language)[0]}"]
    if language.is_english and above < below:
        part = {2: "half", 4: "quarter"}.get(below) or ordinal(str(below), language)[0]
        named = [f"a {part}", f"one {part}", part] if above == 1 else [f"{count} {part}s"]
        readings = [f"and {named[0]}", *named] if follows_number else named + readings
    return readings


def price(units: int, cents: int, sign: str, language: Language) -> list[str]:
    names = language.signs.get(sign, (sign,))
    whole = f"{cardinal(units, language)[0]} {names[-1] if units == 1 else names[0]}"
    if not cents:
        return [whole]
    change = cardinal(cents, language)[0]
    readings = [f"{whole} {change}", f"{cardinal(units, language)[0]} {change}"]
    if language.is_english:
        coins = f"{change} {'pence' if sign == '£' else 'cents'}"
        readings.insert(bool(units), f"{whole} and {coins}" if units else coins)
    return readings


def _in_english_pairs(number: int, language: Language) -> list[str]:
    """As rooms and flights are read: "one oh five", "twenty five fifty", "twenty five hundred"."""
    high, low = divmod(number, 100)
    if not number % 1000:
        return []
    tail = "hundred" if not low else "oh " * (low < 10) + cardinal(low, language)[0]
    return [f"{cardinal(high, language)[0]} {tail}"]


@cache
def _decimal_mark(code: str) -> str:
    """What the rules put between the words for 2 and 3 in 2.3."""
    for reading in _spelled("2.3", "CARDINAL", code):
        for two in _spelled(2, "CARDINAL", code):
            for three in _spelled(3, "CARDINAL", code):
                if reading.startswith(two) and reading.endswith(three):
                    return reading[len(two) : -len(three)].strip()
    return ""


@lru_cache(maxsize=1 << 14)
def _spelled(
    number: int | str, purpose: Literal["CARDINAL", "ORDINAL", "YEAR"], code: str, rules: str | None = None
) -> tuple[str, ...]:
    """Each distinct reading in lower case, without hyphens and commas. Empty if no rule applies."""
    from unicode_rbnf import FormatPurpose
    from unicode_rbnf.engine import RbnfError

    if (engine := _engine(code)) is None:
        return ()
    try:
        result = engine.format_number(number, FormatPurpose[purpose], [rules] if rules else None)
    except (RbnfError, ValueError):
        return ()
    others = (text for name, text in result.text_by_ruleset.items() if not _SPECIAL_RULES.search(name))
    readings = (" ".join(re.findall(r"[^\s,\-]+", text.lower())) for text in (result.text, *others))
    return tuple(dict.fromkeys(filter(None, readings)))


@cache
def _engine(code: str) -> "RbnfEngine | None":
    from unicode_rbnf import RbnfEngine

    supported = {name.lower(): name for name in RbnfEngine.get_supported_languages()}
    base = code.partition("_")[0]
    name = supported.get(code) or supported.get("no" if base == "nb" else base)
    return RbnfEngine.for_language(name) if name else None
