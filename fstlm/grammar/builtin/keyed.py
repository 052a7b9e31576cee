"""The built-in types on a telephone's keys. The star is a decimal point, or starts an extension."""

from collections.abc import Iterable

from fstlm.grammar.builtin import spoken
from fstlm.grammar.tree import Choice, Expression, Repeat, Sequence, optional

DIGIT = Choice(tuple("0123456789"))
_DIGITS = spoken.digits(1, None, DIGIT)


def _two_keys(numbers: Iterable[int]) -> Expression:
    return Choice(tuple(" ".join(f"{number:02}") for number in numbers))


def number() -> Expression:
    return Sequence((_DIGITS, optional(Sequence(("*", _DIGITS)))))


def currency() -> Expression:
    return Sequence((_DIGITS, optional(Sequence(("*", Repeat(DIGIT, 1, 2))))))


def date() -> Expression:
    return Sequence((Repeat(DIGIT, 4, 4), _two_keys(range(1, 13)), _two_keys(range(1, 32))))


def time() -> Expression:
    return Sequence((_two_keys(range(24)), _two_keys(range(60))))
