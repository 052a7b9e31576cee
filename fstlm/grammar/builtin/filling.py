"""A built-in grammar in the place of a slot list, in a grammar of any format.

Each format has its own way to take a list. So the list is given as one placeholder word, and the built-in
grammar then takes that word's place, wherever the format has put it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.building import sequence_of
from fstlm.grammar.builtin.uris import builtin_slot
from fstlm.grammar.builtin.values import PREFIX
from fstlm.grammar.tree import Choice, Expression, Grammar, Reference, Slot
from fstlm.text import files

ListSource = TypeVar("ListSource")

_PLACEHOLDER = "builtinplaceholder"  # and a letter or more; only letters pass every format unchanged


def placeholder_for(number: int) -> str:
    return _PLACEHOLDER + "a" * (number + 1)


def with_placeholders(
    lists: Mapping[str, Sequence[ListSource]],
) -> tuple[dict[str, Sequence[ListSource | list[str]]], dict[str, Slot]]:
    """The lists with a placeholder for each `builtin:` URI, and the built-in grammar of each placeholder."""
    plain: dict[str, Sequence[ListSource | list[str]]] = dict(lists)
    builtins: dict[str, Slot] = {}
    for name, sources in lists.items():
        paths = (str(source) for source in sources if isinstance(source, files.PATH_TYPES))
        if uri := next((path for path in paths if path.startswith(PREFIX)), None):
            if len(sources) > 1:
                remedy = "give the others a rule of their own"
                raise FstlmError(f"a built-in grammar must be the only list for {name}", Place(uri), remedy)
            placeholder = placeholder_for(len(builtins))
            plain[name], builtins[placeholder] = [[placeholder]], builtin_slot(uri, Place(uri))
    return plain, builtins


def without_placeholders(grammar: Grammar, builtins: Mapping[str, Slot]) -> Grammar:
    """Put the built-in grammars in. A slot that holds one and nothing else takes its standard value."""

    def with_value(part: Expression) -> Expression:
        is_open = isinstance(part, Slot) and (part.value is None or part.value in builtins)
        if isinstance(part, Slot) and is_open and (builtin := builtins.get(_only_phrase(part, grammar))):
            return replace(part, value=builtin.value)
        return part

    def with_words(part: Expression) -> Expression:
        if not isinstance(part, str) or _PLACEHOLDER not in part:
            return part
        pieces = map(str.strip, re.split(rf"({_PLACEHOLDER}a+)", part))
        return sequence_of([builtins[piece].item if piece in builtins else piece for piece in pieces])

    return grammar.rewrite(with_value).rewrite(with_words)


def _only_phrase(part: Expression, grammar: Grammar) -> str:
    """The phrase that a part comes to through slots, rules and choices of one; or else ""."""
    seen = set()
    while not isinstance(part, str):
        if isinstance(part, Slot):
            part = part.item
        elif isinstance(part, Choice) and len(part.items) == 1:
            part = part.items[0]
        elif isinstance(part, Reference) and part.name in grammar.rules and part.name not in seen:
            seen.add(part.name)
            part = grammar.rules[part.name].body
        else:
            return ""
    return part.strip()
