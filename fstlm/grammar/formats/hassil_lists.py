"""hassil's lists: values, ranges and wildcards from the document, and the user's own in their place."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fstlm.base.errors import FstlmError
from fstlm.grammar import tree
from fstlm.grammar.formats.hassil_context import Context, Demands, choice_among, context_value
from fstlm.grammar.formats.hassil_documents import Document, Source, is_true, value_of
from fstlm.grammar.formats.hassil_ranges import MOST_NUMBERS, number_forms, numbers_in
from fstlm.grammar.formats.hassil_spelling import SIGN
from fstlm.grammar.formats.list_columns import PhrasesInContext
from fstlm.grammar.templates import ANY_ONE_WORD, ANY_WORDS
from fstlm.grammar.tree import NULL, VOID, Choice, Expression, Slot


class SlotList(NamedTuple):
    """A row for each entry."""

    said: Sequence[Expression]
    values: Sequence[str | None]  # None for the words that were matched
    weights: Sequence[float] = ()  # none if all are equal; 0 for an entry that is only typed
    contexts: Sequence[Context] = ()  # none if no entry has any

    @property
    def is_wildcard(self) -> bool:
        return len(self.said) == 1 and self.said[0] == ANY_WORDS

    @property
    def is_free(self) -> bool:
        """Whether it takes words that nobody has listed."""
        return len(self.said) == 1 and self.said[0] in (ANY_WORDS, ANY_ONE_WORD)

    def filling(
        self, slot: str | None, demands: Demands
    ) -> tuple[Expression, list[tuple[Expression, frozenset[str]]]]:
        """The entries that the demands allow, as a slot; and those that have a context, with its keys."""
        if self.is_free:
            return Slot(slot, self.said[0]) if slot else self.said[0], []
        if self.said and self.said == self.values and not self.contexts:  # a long list stays mere strings
            phrases = Choice(tuple(self.said), tuple(self.weights) or None)
            return Slot(slot, phrases) if slot else phrases, []
        items, weights = [], []
        keys_given: list[tuple[Expression, frozenset[str]]] = []
        for row, (said, value) in enumerate(zip(self.said, self.values)):
            context = self.contexts[row] if self.contexts else {}
            if said is VOID or not demands.allows(context):
                continue
            item = Slot(slot, said, value) if slot else said
            if context:
                copies = (Slot(name, NULL, context[key]) for key, name in demands.copied if key in context)
                item = tree.Sequence((item, *copies))
                keys_given.append((item, frozenset(context)))
            items.append(item)
            weights.append(self.weights[row] if self.weights else 1.0)
        return choice_among(items, weights), keys_given


class ListReader:
    """`piece` translates a stretch of plain text."""

    def __init__(
        self, source: Source, language: str, ignores_spaces: bool, piece: Callable[[str], Expression]
    ) -> None:
        self.source, self.language, self.ignores_spaces, self.piece = source, language, ignores_spaces, piece
        self._context_keys: dict[int, frozenset[str]] = {}

    def context_keys(
        self, lists: Mapping[str, object], bound: Mapping[str, Choice], block: int
    ) -> frozenset[str]:
        """The keys that any entry has, among the lists that are in force in a block."""
        if block not in self._context_keys:
            values = (
                self.source.field(one, "values", list) for name, one in lists.items() if name not in bound
            )
            contexts = [self._context(value) for some in values for value in some]
            contexts += (one for some in bound.values() for one in self._contexts_of(some))
            self._context_keys[block] = frozenset(key for context in contexts for key in context)
        return self._context_keys[block]

    def open(self) -> SlotList:
        """A list that is to come from the user, but has not."""
        return SlotList([ANY_ONE_WORD], [None])

    def bound(self, phrases: Choice) -> SlotList:
        """A list of the user's. Its entries of weight 0 are not even typed."""
        weights, contexts = phrases.weights or (), self._contexts_of(phrases)
        values = [phrase if isinstance(phrase, str) else None for phrase in phrases.items]
        said = [self.piece(phrase) if isinstance(phrase, str) else phrase for phrase in phrases.items]
        if 0 in weights:
            said = [one if weight else VOID for one, weight in zip(said, weights)]
        return SlotList(said, values, weights, contexts)

    def defined(self, name: str, definition: object, template: Callable[[str], Expression]) -> SlotList:
        """A value is its words, or a mapping from the words `in` to the slot's value `out`."""
        from hassil.util import is_template

        if limit := self.source.field(definition, "range", dict):
            return self.range(name, limit)
        assert isinstance(definition, dict)
        if "values" not in definition:
            if is_true(definition.get("wildcard")):
                return SlotList([ANY_WORDS], [None])
            raise FstlmError(f"the list {name} has no values, range or wildcard", self.source.place(name))
        said, values, contexts, signs = list[Expression](), list[str | None](), [], []
        for entry in self.source.field(definition, "values", list):
            text = str(entry if isinstance(entry, str) else self.source.field(entry, "in", str))
            if is_template(text):
                said.append(template(text))
            else:
                said.append(self.piece(text.strip()) if text.strip() else VOID)
            if isinstance(entry, dict):
                values.append(value_of(entry.get("out")))
            else:
                values.append(None if is_template(text) else text)
            contexts.append(self._context(entry))
            signs.append(not is_template(text) and SIGN.search(text) is not None)
        in_words = {value for value, has_sign in zip(values, signs) if not has_sign} - {None}
        weights = [float(not (has_sign and value in in_words)) for value, has_sign in zip(values, signs)]
        return SlotList(said, values, weights if any(signs) else (), contexts if any(contexts) else ())

    def range(self, name: str, fields: Document) -> SlotList:
        try:
            numbers, multiplier = numbers_in(fields), float(fields.get("multiplier") or 1)
        except (KeyError, ValueError, TypeError):
            cause = f"the range {name} cannot be spelled out"
            remedy = (
                f"give whole numbers for from, to and step, with 1 to {MOST_NUMBERS:,} values between them"
            )
            raise FstlmError(cause, self.source.place(name), remedy) from None
        has_words, has_digits = (is_true(fields.get(key, True)) for key in ("words", "digits"))
        language = str(fields.get("words_language") or self.language) if has_words else ""
        said = [self._padded(number_forms(number, language, has_digits)) for number in numbers]
        return SlotList(said, [f"{number * multiplier + 0.0:.12g}" for number in numbers])

    def _padded(self, forms: Choice) -> Choice:
        """Where spaces do not count, each piece is a word."""
        return (
            Choice(tuple(f" {form} " for form in forms.items), forms.weights)
            if self.ignores_spaces
            else forms
        )

    def _context(self, entry: object) -> Context:
        given = self.source.field(entry, "context", dict) if isinstance(entry, dict) else {}
        return {str(key): text for key, value in given.items() if (text := context_value(value)) is not None}

    @staticmethod
    def _contexts_of(phrases: Choice) -> Sequence[Context]:
        return phrases.contexts if isinstance(phrases, PhrasesInContext) else ()
