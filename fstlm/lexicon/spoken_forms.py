"""How a written word is said: `21`, `2nd`, `PM2.5`, `A/C`, `&`, `hall_lamp`.

A word is cut into runs of letters, numbers and signs. Each run has a few readings, the likeliest first, and a
spoken form takes one reading of each.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from fstlm.lexicon import numbers
from fstlm.lexicon.languages import Language, language_of

MOST_FORMS = 12
LONGEST_ACRONYM = 5
NO_VOWELS = f"[b-df-hj-np-tv-xz]{{2,{LONGEST_ACRONYM}}}"  # "tv" is spelled out even in lower case
SPOKEN_PUNCTUATION = "%&@#"
_SILENT_SYMBOLS = "®™©|~^`´<>"
_APOSTROPHES = str.maketrans("’‘ʼ", "'''")
_ALSO_ONE_WORD = re.compile(r"[^\W\d_]+-[^\W\d_]+|[^\W\d_](?:[./][^\W\d_])+\.?")  # wi-fi, A/C, U.S.A.
_CURRENCY_FIRST = re.compile(r"([$€£])(\d(?:[\d.,]*\d)?)")
_SCALES = {"C": "celsius", "F": "fahrenheit"}


def spoken_forms(word: str, language: str | None = None) -> list[str]:
    """The ways to say a written word, the likeliest first, and at most `MOST_FORMS` of them.

    Each is in lower case, with spaces between its words. It is "" if the word may be silent. What has no
    known reading, such as an emoji, stays as it is written, so that a lexicon can report it.

    Args:
        word: As a grammar or a text has it.
        language: A tag such as `sv` or `en-US`. The default is English.

    Example:
        >>> spoken_forms("2nd"), spoken_forms("hall_lamp"), spoken_forms("21", "sv")
        (['second'], ['hall lamp'], ['tjugoett', 'tjugoen'])
    """
    word = unicodedata.normalize("NFC", word).translate(_APOSTROPHES)
    if not word.isascii():
        word = "".join(map(_plain_digits, word))
    ranked = [(0, "")]  # a form's rank is the sum of the ranks of its readings
    for readings in _readings_of_runs(_CURRENCY_FIRST.sub(r"\2\1", word), language_of(language)):
        longer = [
            (rank + more, f"{form} {one}") for rank, form in ranked for more, one in enumerate(readings)
        ]
        ranked = sorted(longer, key=lambda pair: pair[0])[:MOST_FORMS]
    forms = [" ".join(form.split()).replace(" 's", "'s") for _, form in ranked]
    if _ALSO_ONE_WORD.fullmatch(word):
        forms.insert(1, _lower(re.sub("[-./]", "", word)))
    return list(dict.fromkeys(forms))[:MOST_FORMS]


def _plain_digits(character: str) -> str:
    """Digits of any script, as those of "CO₂" or "٢١", in ASCII."""
    if character.isdigit():
        return str(unicodedata.digit(character))
    is_fraction = unicodedata.decomposition(character).startswith("<fraction>")
    return " " + unicodedata.normalize("NFKC", character).replace("⁄", "/") if is_fraction else character


@cache
def _runs(language: Language) -> re.Pattern[str]:
    # Python's \w leaves out combining marks, with which many scripts write their vowels.
    marks = "".join(c for c in map(chr, range(0x300, 0x3100)) if unicodedata.category(c).startswith("M"))
    letter = rf"(?:[^\W\d_]|[{marks}])"
    grouping, point = (",", ".") if language.is_english else (".", ".,")
    return re.compile(
        rf"""(?P<time>(?<![\d:])(?:[01]?\d|2[0-4]):[0-5]\d(?![\d:]))
        |(?P<ordinal>\d+)(?i:{language.ordinal_ending})(?!{letter})
        |(?P<decade>\d{{1,3}}0)'?s(?!{letter})
        |(?P<fraction>(?<![\d/])[1-9]/(?:[2-9]|10)(?![\d/]))
        |(?P<price>(?<![\d.,])\d{{1,9}}[{point}]\d\d[$€£])
        |°(?P<scale>[CF])(?!{letter})
        |(?P<grouped>[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+(?![\d.,]?\d))
        |(?P<decimal>(?<![\d.])(?:\d[\d{grouping if language.is_english else ""}]*|^)[{point}]\d+(?![.,]?\d))
        |(?P<digits>\d+)
        |(?P<letters>(?:(?<=\d)')?{letter}+(?:'{letter}+)*)
        |(?P<sign>.)""",
        re.VERBOSE | re.DOTALL,
    )


def _readings_of_runs(word: str, language: Language) -> Iterator[list[str]]:
    for run in _runs(language).finditer(word):
        text = run[run.lastgroup or 0]
        match run.lastgroup:
            case "letters":
                yield _letters(text, language)
            case "sign":
                yield _sign(word, run.start(), language)
            case "digits":
                yield numbers.whole_number(text, language)
            case "grouped":
                yield numbers.quantity(re.sub(r"\D", "", text), language)
            case "ordinal":
                counted = numbers.whole_number(text, language)[:1] if run[0].endswith(".") else []
                yield numbers.ordinal(text, language) + counted or [run[0].lower()]
            case "decimal":
                whole, fraction = re.split(r"[.,](?=\d+$)", text)
                yield numbers.decimal(whole.replace(",", ""), fraction, language) or [text]
            case "price":
                yield numbers.price(int(text[:-4]), int(text[-3:-1]), text[-1], language)
            case "scale":
                degrees = language.signs.get("°", ("°",))
                yield [f"{name} {scale}" for name in degrees for scale in ("", _SCALES[text], text.lower())]
            case "time":
                yield numbers.clock_time(int(text[:-3]), int(text[-2:]), language)
            case "decade":
                yield numbers.decade(text, language)
            case "fraction":
                follows_number = word[: run.start()].rstrip()[-1:].isdigit()
                yield numbers.fraction(int(text[0]), int(text[2:]), follows_number, language)


def _letters(text: str, language: Language) -> list[str]:
    """As one word, as its parts in camel case, letter by letter, or as what it abbreviates."""
    whole, parts = _lower(text), _camel_case_parts(text)
    apart = " ".join(map(_lower, parts))
    spelled = " ".join(map(_spelled_out_if_acronym, parts))
    if whole in language.abbreviations:
        full = language.abbreviations[whole]
        return [spelled, whole, *full] if text.isupper() else [*full, whole, spelled]
    if len(parts) > 1:
        is_name = "'" in text or len(parts[0]) <= 2  # McDonald, O'Brien, iPhone
        return list(dict.fromkeys([whole, apart, spelled] if is_name else [apart, spelled, whole]))
    return list(dict.fromkeys([spelled, whole] if re.fullmatch(NO_VOWELS, whole) else [whole, spelled]))


def _camel_case_parts(text: str) -> list[str]:
    shape = "".join(
        one if one == "s" else "A" if one.isupper() else "a" if one.islower() else "-" for one in text
    )
    cuts = [cut.start() for cut in re.finditer(r"(?<=[as])A|(?<=A)A(?=a|s[as])", shape)]
    return [text[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(text)])]


def _spelled_out_if_acronym(text: str) -> str:
    stem = text.removesuffix("'s")
    stem = stem[:-1] if len(stem) > 2 and stem[:-1].isupper() and stem[-1] == "s" else stem
    in_capitals = all(map(str.isupper, stem)) and len(stem) <= LONGEST_ACRONYM
    if in_capitals or re.fullmatch(NO_VOWELS, stem.lower()):
        return " ".join(_lower(stem)) + "'s" * (stem != text)
    return _lower(text)


def _sign(word: str, place: int, language: Language) -> list[str]:
    before, sign, after = word[place - 1 : place], word[place], word[place + 1 : place + 2]
    names = list(language.signs.get(sign, ()))
    if sign in "-\N{MINUS SIGN}" and after.isdigit() and not before:
        return [language.minus, "negative"] if language.is_english else [language.minus]
    if sign in "-\N{EN DASH}" and before.isdigit() and after.isdigit() and language.is_english:
        return ["", "to"]
    if sign == ".":
        is_dot = before.isalnum() and after.isalnum() and not _ALSO_ONE_WORD.fullmatch(word)
        return ["", *names] if is_dot else [""]
    if sign == "/":
        return ["", *names] if not (before or after) else [""]
    if names:
        return [*names, ""] if sign in "#*" else names
    return [""] if is_silent(sign) else [sign]


def is_silent(character: str) -> bool:
    """Whether this is punctuation, or something else that is written and not said."""
    if character in SPOKEN_PUNCTUATION:
        return False
    return unicodedata.category(character)[0] in "PZC" or character in _SILENT_SYMBOLS


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # Python would add a combining dot
