"""The standard value of a built-in type, from the words or keys that matched it. No script is run.

A slot whose value is one of `READERS`, such as `builtin:date`, takes the standard value of its words. Since
that is a mere string, it survives in networks and in every format that has slots.
"""

import re
from collections.abc import Callable, Container

from fstlm.grammar.builtin import english

PREFIX = "builtin:"
BOOLEAN = PREFIX + "boolean"

_SMALL = {**english.DIGITS, **english.TEENS, **english.TENS, **english.ORDINALS, "a": 1, "and": 0}
_KEYS = re.compile(r"[0-9*](?: [0-9*])*")
_YES_KEY = re.compile(rf"{BOOLEAN}-([0-9*#])")  # where a parameter has named another key than 1
_NOON = {"noon": "p", "midday": "p", "midnight": "a"}


def slot_value(value: str | None, words: str) -> str:
    """What a slot with this `Slot.value` holds, having matched these words."""
    if value is None:
        return words
    if yes_key := _YES_KEY.fullmatch(value):
        return str(words == yes_key[1]).lower()
    if value not in READERS:
        return value
    from_words, from_keys = READERS[value]
    try:
        if _KEYS.fullmatch(words):
            return from_keys(words.replace(" ", ""))
        return from_words(words.lower().split())
    except (LookupError, ValueError):  # a tolerant parse may give a slot words that its grammar lacks
        return words


def is_builtin(value: str | None) -> bool:
    """Whether a `Slot.value` stands for the standard value of the slot's words."""
    return value is not None and (value in READERS or bool(_YES_KEY.fullmatch(value)))


def _parted(words: list[str], separators: Container[str]) -> tuple[list[str], str, list[str]]:
    """As `str.partition`, at the first of the separators."""
    for index, word in enumerate(words):
        if word in separators:
            return words[:index], word, words[index + 1 :]
    return words, "", []


def _integer(words: list[str]) -> int:
    total = group = 0
    for word in words:
        if word in english.SCALES:
            total, group = total + group * english.SCALES[word], 0
        else:
            group = group * 100 if word == "hundred" else group + _SMALL[word]
    return total + group


def _pairs(words: list[str]) -> list[int]:
    """Numbers below 100 in a row, as in "twenty one oh five". The word "hundred" is the pair 00."""
    numbers: list[int] = []
    takes_unit = False
    for word in words:
        value = 0 if word == "hundred" else _SMALL[word]
        if takes_unit and 0 < value < 10:
            numbers[-1] += value
        else:
            numbers.append(value)
        takes_unit = word in english.TENS or word in ("oh", "zero")
    return numbers


def _boolean(words: list[str]) -> str:
    answers = {**dict.fromkeys(english.YES, "true"), **dict.fromkeys(english.NO, "false")}
    return answers[" ".join(words)]


def _digits(words: list[str]) -> str:
    return "".join(str(english.DIGITS[word]) for word in words)


def _number(words: list[str]) -> str:
    sign = {"minus": "-", "negative": "-", "plus": "+"}.get(words[0], "")
    whole, point, fraction = _parted(words[bool(sign) :], ["point"])
    return f"{sign}{_integer(whole)}" + (f".{_digits(fraction)}" if point else "")


def _keyed_number(keys: str) -> str:
    whole, star, fraction = keys.partition("*")
    return (whole.lstrip("0") or "0") + (f".{fraction}" if star else "")


def _currency(words: list[str]) -> str:
    amount, unit, rest = _parted(words, english.CURRENCIES)
    code = english.CURRENCIES.get(unit, "")
    if words[-1] in english.HUNDREDTHS:
        code = code or english.HUNDREDTHS[words[-1]]
        amount, rest = (amount, rest[:-1]) if unit else ([], amount[:-1])
    whole, point, fraction = _parted(amount, ["point"])
    if point:
        return f"{code}{_integer(whole)}.{_digits(fraction):0<2}"
    if not unit and len(whole) > 1 and _SMALL[whole[0]] < 20 and _SMALL.get(whole[1], 0) >= 10:
        whole, rest = whole[:1], whole[1:]  # "nine ninety nine"
    return f"{code}{_integer(whole)}.{_integer(rest):02}"


def _keyed_currency(keys: str) -> str:
    whole, _, fraction = _keyed_number(keys).partition(".")
    return f"{whole}.{fraction:0<2}"


def _date(words: list[str]) -> str:
    words = [word for word in words if word not in ("the", "of", *english.WEEKDAYS)]
    day, month, year = _parted(words, english.MONTHS)
    if not day:
        day, year = _day_and_year(year)
    return "".join(
        (
            f"{_year(year):04}" if year else "????",
            f"{english.MONTHS[month]:02}" if month else "??",
            f"{_integer(day):02}" if day else "??",
        )
    )


def _day_and_year(words: list[str]) -> tuple[list[str], list[str]]:
    """Part what follows a month. In "may twenty two thousand", the year needs its "two"."""
    for length in range(3):
        day, year = words[:length], words[length:]
        if (not year or _year(year)) and len(_pairs(day)) <= 1:
            return day, year
    raise ValueError(words)


def _year(words: list[str]) -> int | None:
    if words[:2] == ["two", "thousand"]:
        return _integer(words)
    if words[0] in ("nineteen", "twenty") and "thousand" not in words and len(pairs := _pairs(words)) == 2:
        return 100 * pairs[0] + pairs[1] if words[1] not in english.UNITS else None
    return None


def _time(words: list[str]) -> str:
    words, half = _half_of_day(words)
    offset, relation, clock = _parted(words, ("past", "after", "to", "before"))
    if not relation:
        clock = [word for word in words if word not in ("o'clock", "hours")]
        hour, *minutes = _pairs(clock)
        minute = minutes[-1] if minutes else 0  # "zero zero thirty" has a pair too many
        if hour > 12 or clock[0] in ("oh", "zero") or words[-1] in ("hundred", "hours"):
            return f"{hour:02}{minute:02}h"
    else:
        hour, fractions = _integer(clock), {"quarter": 15, "half": 30}
        minute = fractions.get(offset[-1]) or _integer([word for word in offset if "minute" not in word])
    if half == english.NIGHT:
        half = "p" if 6 <= hour < 12 else "a"
    if relation in ("to", "before"):
        if hour == 12:  # "ten to noon" is still in the morning
            half = {"a": "p", "p": "a"}.get(half, half)
        hour, minute = hour - 1 or 12, 60 - minute
    return f"{hour:02}{minute:02}{half}"


def _half_of_day(words: list[str]) -> tuple[list[str], str]:
    """The words of the clock's face, and "a", "p", "?" or NIGHT."""
    if words[-1] in _NOON:
        before = [] if words[:-1] == ["twelve"] else words[:-1]
        return [*before, "twelve"], _NOON[words[-1]]
    for phrases, half in ((english.MORNING, "a"), (english.AFTERNOON, "p"), ([english.NIGHT], english.NIGHT)):
        for ending in map(str.split, phrases):
            if words[-len(ending) :] == ending:
                return words[: -len(ending)], half
    return words, "?"


def _keyed_time(keys: str) -> str:
    return keys + ("?" if 1 <= int(keys[:2]) <= 12 else "h")


def _phone(words: list[str]) -> str:
    written = {"hundred": "00", "thousand": "000", "extension": "x", "area": "", "code": ""}
    pieces, times = [], 1
    for word in words:
        if word not in english.MULTIPLES:
            pieces.append(written[word] if word in written else _digits([word]) * times)
        times = english.MULTIPLES.get(word, 1)
    return "".join(pieces)


# For each type, its value from words and from keys.
READERS: dict[str, tuple[Callable[[list[str]], str], Callable[[str], str]]] = {
    BOOLEAN: (_boolean, {"1": "true", "2": "false"}.__getitem__),
    PREFIX + "digits": (_digits, str),
    PREFIX + "number": (_number, _keyed_number),
    PREFIX + "currency": (_currency, _keyed_currency),
    PREFIX + "date": (_date, str),
    PREFIX + "time": (_time, _keyed_time),
    PREFIX + "phone": (_phone, lambda keys: keys.replace("*", "x")),
}
