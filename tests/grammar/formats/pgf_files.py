"""Writes small PGF files, so that the tests need no GF compiler. The pgf runtime checks that they are right.

A function is `"Name": "Arg Arg Result"`, where `k:Kind` names an argument and `Device/k` is a dependent type.
A concrete syntax maps each category to its numbers, and each number to its productions
`(function, argument numbers, field, ...)` or to the numbers that it stands for. In a field, `1.0` is
field 0 of argument 1, `a|an:a,e` is a `pre`, and BIND, CAPIT and NONE are GF's special tokens.
"""

import re
import struct

SPECIAL = {"BIND": b"\5", "NONE": b"\7", "CAPIT": b"\x09"}
LITERALS = {"String": [-1], "Int": [-2], "Float": [-3]}


def integer(value):
    value %= 2**32
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + integer(value >> 7)


def many(parts):
    parts = list(parts)
    return integer(len(parts)) + b"".join(parts)


def string(text):
    return integer(len(text)) + text.encode()


def real(value):
    return struct.pack(">d", value)


def type_of(words, named=()):
    arguments = []
    for word in words[:-1]:
        name, _, argument = word.rpartition(":")
        arguments.append(b"\0" + string(name or "_") + type_of([argument], named))
        named = (name, *named) if name else named
    category, *indices = words[-1].split("/")
    terms = (b"\5" + integer(named.index(one)) if one in named else b"\4" + string(one) for one in indices)
    return many(arguments) + string(category) + many(terms)


def symbol(text):
    if place := re.fullmatch(r"(\d)\.(\d)", text):
        return b"\0" + integer(int(place[1])) + integer(int(place[2]))
    if pre := re.fullmatch(r"(.+)\|(.+):(.+)", text):
        return b"\4" + symbols(pre[1]) + many([symbols(pre[2]) + many(map(string, pre[3].split(",")))])
    return SPECIAL.get(text) or b"\3" + string(text)


def symbols(text):
    return many(map(symbol, text.split()))


def concrete(name, categories, productions):
    rules = [rule for rules in productions.values() for rule in rules if not isinstance(rule, int)]
    fields = sorted({"0.0", *(field for rule in rules for field in rule[2:])})
    functions = [(rule[0], *rule[2:]) for rule in rules] + [("linref", "0.0")]

    def production(rule):
        if isinstance(rule, int):
            return b"\1" + integer(rule)
        return (
            b"\0" + integer(functions.index((rule[0], *rule[2:]))) + many(b"\0" + integer(n) for n in rule[1])
        )

    def category(name, numbers):
        width = max((len(rule) - 2 for number in numbers for rule in productions.get(number, ())), default=1)
        return string(name) + integer(numbers[0]) + integer(numbers[-1]) + many([string("s")] * width)

    numbers = sorted(number for numbers in categories.values() for number in numbers)
    return b"".join(
        [
            string(name) + many([]) + many([]) + many(map(symbols, fields)),
            many(string(name) + many(integer(fields.index(one)) for one in own) for name, *own in functions),
            many([]) + many(integer(number) + many([integer(len(rules))]) for number in numbers),
            many(integer(number) + many(map(production, own)) for number, own in sorted(productions.items())),
            many(category(*one) for one in sorted({**categories, **LITERALS}.items())),
            integer(max(productions) + 1),
        ]
    )


def pgf_file(functions, concretes, probabilities=None):
    """The abstract syntax is called Test, and starts at S."""
    types = {name: text.split() for name, text in sorted(functions.items())}
    members = {category: [] for category in LITERALS}
    for name, words in types.items():
        members.setdefault(words[-1].split("/")[0], []).append(name)
    shares = {name: 1 / len(names) for names in members.values() for name in names} | (probabilities or {})
    return b"".join(
        [
            b"\0\2\0\1" + many([]) + string("Test") + many([string("startcat") + b"\0" + string("S")]),
            many(
                string(name) + type_of(words) + b"\0\0" + real(shares[name]) for name, words in types.items()
            ),
            many(
                string(category) + many([]) + many(real(shares[one]) + string(one) for one in names) + real(0)
                for category, names in sorted(members.items())
            ),
            many(concrete(name, *parts) for name, parts in sorted(concretes.items())),
        ]
    )
