"""What can be said of each built-in type, in English. `values` reads the same forms.

The trees refer to no rule, so they can stand anywhere in any grammar.
"""

from collections.abc import Iterable

from fstlm.grammar.building import choice_of, sequence_of
from fstlm.grammar.builtin import english
from fstlm.grammar.tree import NULL, Choice, Expression, Repeat, optional

_RARELY = 0.1  # the chance of an optional part that most callers leave out
_ANOTHER_DIGIT = 0.8  # so that a string of open length has about five
_DAYS_IN_MONTH = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


def _row(*items: Expression) -> Expression:
    return sequence_of(list(items))


def _either(*items: Expression) -> Expression:
    return choice_of(list(items))


def _rarely(item: Expression) -> Expression:
    return Repeat(item, 0, 1, _RARELY)


def _numbers(numbers: Iterable[int], *, ordinal: bool = False) -> Expression:
    return _either(*(english.spelled(number, ordinal=ordinal) for number in numbers))


_DIGIT = _either(*english.DIGITS)
_UNIT = _either(*english.UNITS)
_TWO_DIGITS = Choice((_either(*english.TEENS), _row(_either(*english.TENS), optional(_UNIT))), (1, 3))
_BELOW_HUNDRED = _either(_UNIT, _TWO_DIGITS)
_AND_BELOW_HUNDRED = _row(optional("and"), _BELOW_HUNDRED)
_OH_UNIT = _row(_either("oh", "zero"), _UNIT)


def _hundreds(count: Expression) -> Expression:
    return _row(count, "hundred", optional(_AND_BELOW_HUNDRED))


def _integer() -> Expression:
    """0 to 999,999,999,999."""
    group = Choice((_BELOW_HUNDRED, _hundreds(_UNIT)), (3, 1))
    first_group = Choice((_BELOW_HUNDRED, _hundreds(_either(_UNIT, "a")), "a"), (6, 2, 1))
    rest = _either(_AND_BELOW_HUNDRED, _hundreds(_UNIT))  # what may follow the scale word in hand
    forms: list[Expression] = [
        "zero",
        _BELOW_HUNDRED,
        _hundreds(Choice((_UNIT, "a", _TWO_DIGITS), (6, 2, 1))),
    ]
    for scale in english.SCALES:
        forms.append(_row(first_group, scale, optional(rest)))
        rest = _either(rest, _row(group, scale, optional(rest)))
    return Choice(tuple(forms), (2, 60, 22, 12, 3, 1))


def boolean() -> Expression:
    return _either(_either(*english.YES), _either(*english.NO))


def digits(least: int, most: int | None, digit: Expression = _DIGIT) -> Expression:
    return Repeat(digit, least, most, _ANOTHER_DIGIT)


def number() -> Expression:
    fraction = _row("point", Repeat(_DIGIT, 1))
    amount = Choice((_row(_integer(), _rarely(fraction)), fraction), (30, 1))
    return _row(_rarely(_either("minus", "negative", "plus")), amount)


def currency() -> Expression:
    cents = _row(Choice((_BELOW_HUNDRED, "zero"), (30, 1)), _either(*english.HUNDREDTHS))
    after_unit = _either(_row(optional("and"), cents), _AND_BELOW_HUNDRED, _OH_UNIT)
    with_unit = _row(_either(*english.CURRENCIES), optional(after_unit))
    decimals = _row("point", Repeat(_DIGIT, 1, 2), optional(_either(*english.CURRENCIES)))
    forms = (
        _row(_integer(), Choice((with_unit, NULL, decimals), (8, 2, 1))),
        _row("a", _either("dollar", "euro", "pound"), optional(after_unit)),
        cents,
        _row(_either(_UNIT, _either(*english.TEENS)), _TWO_DIGITS),  # "nine ninety nine"
    )
    return Choice(forms, (16, 1, 2, 1))


def date() -> Expression:
    year = _either(
        _row(_either("nineteen", "twenty"), Choice((_TWO_DIGITS, _row("oh", _UNIT)), (9, 1))),
        Choice((_row("two thousand", optional(_AND_BELOW_HUNDRED)), "nineteen hundred"), (30, 1)),
    )
    forms, weights = [], []
    for length in sorted(set(_DAYS_IN_MONTH)):
        names = [month for month, days in zip(english.MONTHS, _DAYS_IN_MONTH) if days == length]
        month, ordinal = _either(*names), _numbers(range(1, length + 1), ordinal=True)
        day = Choice((_row(optional("the"), ordinal), _numbers(range(1, length + 1))), (4, 1))
        forms.append(_either(_row(month, day), _row(optional("the"), ordinal, optional("of"), month)))
        weights.append(float(len(names)))
    day_and_month = _row(_rarely(_either(*english.WEEKDAYS)), choice_of(forms, weights), optional(year))
    month_alone = _row(_either(*english.MONTHS), optional(year))
    return Choice((day_and_month, month_alone, _row("the", _numbers(range(1, 32), ordinal=True))), (18, 1, 1))


def time() -> Expression:
    hour, noon = _numbers(range(1, 13)), _either("noon", "midday", "midnight")
    minutes = Choice((_OH_UNIT, _numbers(range(10, 60))), (1, 5))
    half_of_day = optional(_either(*english.MORNING, *english.AFTERNOON, english.NIGHT))
    quarter = _row(optional("a"), "quarter")
    offset = _either(quarter, _row(_numbers(range(1, 30)), optional(_either("minute", "minutes"))))
    beside = _either(_row(offset, _either("past", "after", "to", "before")), "half past")
    late_hour = _either(_numbers(range(13, 24)), _row(_either("oh", "zero"), _numbers(range(10))), "zero")
    forms = (
        _row(hour, _either(NULL, "o'clock", minutes), half_of_day),
        _row(beside, Choice((_row(hour, half_of_day), noon), (9, 1))),
        _row(optional("twelve"), noon),
        _row(late_hour, _either("hundred", minutes), optional("hours")),
        _row(_numbers(range(10, 13)), _either(_row("hundred", optional("hours")), _row(minutes, "hours"))),
    )
    return Choice(forms, (24, 8, 2, 4, 1))


def phone() -> Expression:
    multiple = _row(_either(*english.MULTIPLES), _DIGIT)
    piece = Choice((_DIGIT, multiple, _row(_UNIT, _either("hundred", "thousand"))), (30, 2, 1))
    extension = _row("extension", Repeat(piece, 1, None, 0.6))
    return _row(_rarely("area code"), Repeat(piece, 3, None, _ANOTHER_DIGIT), _rarely(extension))
