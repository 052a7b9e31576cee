"""Which slots must be heard word for word, and which may have edits inside.

Most slots are *strict*: their value is their words, or a name or a number that those spell. But in
`(turn on the lights) {action=on}` the value only labels a phrase, which may be a whole sentence. Such a slot
is *loose*, and counts if the words that were heard fit none of its other values.
"""

from collections import defaultdict
from collections.abc import Mapping

from fstlm.grammar.tree import Expression, Grammar, Reference, Slot, branches, walk

# For each loose slot, by its name and then its value, the words that can express that value.
LooseSlots = Mapping[str, Mapping[str, set[str]]]

_MOST_LABELS = 200  # a slot with more values is a list of names


def loose_slots(grammar: Grammar) -> LooseSlots:
    """The slots whose values are all labels."""
    by_name: dict[str, list[Slot]] = defaultdict(list)
    for rule in grammar.rules.values():
        for part in branches(rule.body):
            if isinstance(part, Slot):
                by_name[part.name].append(part)
    loose: dict[str, dict[str, set[str]]] = {}
    for name, slots in by_name.items():
        if len({slot.value for slot in slots}) <= _MOST_LABELS and all(map(_is_label, slots)):
            loose[name] = defaultdict(set)
            for slot in slots:
                loose[name][str(slot.value)] |= _words_of(slot.item, grammar)
    return loose


def is_implied(value: str, heard: set[str], words_by_value: Mapping[str, set[str]]) -> bool:
    """Whether some words were heard, and no other value of the slot has them all."""
    rivals = (words for other, words in words_by_value.items() if other != value)
    return bool(heard) and not any(heard <= words for words in rivals)


def _is_label(slot: Slot) -> bool:
    if slot.value is None or not any(map(str.isalpha, slot.value)):
        return False
    phrases = (part for part in walk(slot.item) if isinstance(part, str))
    return " ".join(phrases).casefold().split() != slot.value.casefold().split()


def _words_of(expression: Expression, grammar: Grammar) -> set[str]:
    words, pending, seen = set[str](), [expression], set[str]()
    while pending:
        for part in walk(pending.pop()):
            if isinstance(part, str):
                words.update(part.split())
            elif isinstance(part, Reference) and part.name in grammar.rules and part.name not in seen:
                seen.add(part.name)
                pending.append(grammar.rules[part.name].body)
    return words
