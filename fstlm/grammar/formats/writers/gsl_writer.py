"""Writing Nuance's Grammar Specification Language."""

import math
import re
from functools import partial
from typing import NamedTuple

from fstlm.grammar.building import sequence_of
from fstlm.grammar.formats.draft import Draft, without_empty_alternatives
from fstlm.grammar.formats.gsl import NOISES, PLAIN_WORD, SPECIAL, TEXT_SLOT, is_rule_name, slot_commands
from fstlm.grammar.formats.printing import (
    BREAK,
    decimal,
    finished,
    identifier,
    indented,
    joined,
    printable,
    quoted,
    rule_names,
)
from fstlm.grammar.formats.scanning import QUOTED
from fstlm.grammar.formats.writers.recursion_removal import inline_wordless_rules, remove_left_recursion
from fstlm.grammar.structure import references
from fstlm.grammar.tree import (
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Sequence,
    Slot,
    Tag,
    Wildcard,
    shares,
)

_COMMANDS = (
    rf'(?:<\s*[\w.-]+\s|(?:return|insert-begin|insert-end|concat)\s*\()(?:[^{{}}"]|{QUOTED})*(?<=[>)])'
)


def write(grammar: Grammar) -> str:
    draft = Draft(grammar, "GSL", wildcards=True)
    inline_wordless_rules(draft)
    remove_left_recursion(draft)
    draft.rewrite(_without_slots_of_commands)
    draft.rewrite(partial(_as_commands, draft))
    draft.rewrite(draft.without_counts)
    draft.rewrite(without_empty_alternatives)
    roots = [reference.name for reference in references(draft.start)]
    used = {part.name for part in draft.parts() if isinstance(part, Reference)}
    # Top-level rules have no weights, and no other rule may refer to one.
    if used.intersection(roots) or (isinstance(draft.start, Choice) and draft.start.weights):
        roots = [draft.helper(draft.start, "Main").name]
    order = draft.in_order(roots)
    printer = _Printer(draft, rule_names(order, _legal_name, SPECIAL))
    return finished([";GSL2.0", "", *(printer.definition(name, name in roots) for name in order)])


def _legal_name(name: str) -> str:
    name = identifier(name)
    name = name if is_rule_name(name) else name.capitalize()
    return name if is_rule_name(name) else f"Rule_{name}"


def _without_slots_of_commands(part: Expression) -> Expression:
    """A command that was read is both a slot and the tag after it. The tag alone writes it back."""
    if not isinstance(part, Sequence):
        return part
    items: list[Expression] = []
    commanded: list[tuple[str, str]] = []  # by the tags that follow the item in hand
    for item in reversed(part.items):
        if isinstance(item, Tag):
            commanded += slot_commands(item.text)
        else:
            while isinstance(item, Slot) and (item.name, item.value) in commanded:
                item = item.item
            commanded = []
        items.append(item)
    return sequence_of(items[::-1])


def _as_commands(draft: Draft, part: Expression) -> Expression:
    """Leave only tags that are GSL commands, and slots that are variables bound to a rule."""
    if isinstance(part, Tag) and not re.fullmatch(_COMMANDS, part.text):
        draft.note(f'tags that are not GSL commands are written as {{<{TEXT_SLOT} "...">}}')
        return Tag(f"<{TEXT_SLOT} {quoted(part.text)}>")
    if isinstance(part, Slot) and part.value is not None:
        return sequence_of([part.item, Tag(f"<{identifier(part.name)} {quoted(part.value)}>")])
    if isinstance(part, Slot):
        item = part.item if isinstance(part.item, Reference) else draft.helper(part.item, part.name)
        return Slot(identifier(part.name), item)
    return part


class _Printer(NamedTuple):
    draft: Draft
    names: dict[str, str]

    def definition(self, name: str, is_top_level: bool) -> str:
        return f"{'.' * is_top_level}{self.names[name]} {self.item(self.draft.bodies[name])}"

    def item(self, part: Expression) -> str:
        """The part as one item, with no suffix that a weight could be confused with."""
        texts = self.run(part)
        if texts[0].startswith("{"):
            texts.insert(0, "NULL")
        return texts[0] if len(texts) == 1 and not isinstance(part, Repeat) else f"({' '.join(texts)})"

    def run(self, part: Expression) -> list[str]:
        """The part as items of a sequence."""
        if isinstance(part, str):
            words = [word if _is_plain(word) else quoted(word) for word in part.split(" ")]
            return words if part else ["NULL"]
        if isinstance(part, Sequence):
            return [text for item in part.items for text in self.run(item)]
        if isinstance(part, Choice):
            texts = list(map(self.item, part.items))
            if part.weights:
                texts = [f"{text}~{decimal(share)}" for text, share in zip(texts, shares(part))]
            inside = joined(texts)
            return [f"[{indented(BREAK + inside)}{BREAK}]" if BREAK in inside else f"[{inside}]"]
        if isinstance(part, Repeat) and part != NOISES["@reject@"]:
            prefix = "?" if part.most else "*+"[part.least]
            probability = "" if math.isclose(part.probability, 0.5) else f"~{decimal(part.probability)}"
            return [prefix + self.item(part.item) + probability]
        if isinstance(part, Reference):
            return [self.names[part.name]]
        if isinstance(part, Slot):
            return [f"{self.item(part.item)}:{part.name}"]
        if isinstance(part, Tag):
            return ["{" + printable(part.text) + "}"]
        if isinstance(part, Wildcard):
            self.draft.note("GSL has no wildcard for one word, so @reject@ is written, which matches several")
        return ["@reject@"]


def _is_plain(word: str) -> bool:
    return (word.isalnum() and not is_rule_name(word)) or bool(re.fullmatch(PLAIN_WORD, word))
