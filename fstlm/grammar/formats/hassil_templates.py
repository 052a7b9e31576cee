"""From hassil's templates and lists to rules whose strings are pieces of words, as hassil has them."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import permutations
from typing import TYPE_CHECKING, NamedTuple

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.building import Names
from fstlm.grammar.formats.hassil_context import Demands, Passage, choice_among, demands_of
from fstlm.grammar.formats.hassil_documents import Document, Source, is_true, value_of
from fstlm.grammar.formats.hassil_lists import ListReader, SlotList
from fstlm.grammar.formats.hassil_ranges import is_spelled_as
from fstlm.grammar.formats.hassil_spelling import SIGN, piece
from fstlm.grammar.templates import AFTER_WILDCARD, PUNCTUATION, Edge, Template, Templates, fold
from fstlm.grammar.tree import NULL, VOID, Choice, Expression, Reference, Rule, Sequence, Slot, Tag
from fstlm.text import scripts
from fstlm.text.reading import Reading

if TYPE_CHECKING:
    from hassil.expression import Expression as TemplateNode

RUN_TIME_LISTS = ("name", "area", "floor")  # Home Assistant supplies these from the user's home
_INLINE_RANGE = re.compile(r"(-?\d+)\.\.(-?\d+)(?:,(\d+))?")
_MOST_PERMUTED = 6


class _Scope(NamedTuple):
    """The expansion rules, lists and demands in force. `block` tells apart the blocks that have their own."""

    rules: Mapping[str, object]
    lists: Mapping[str, object]
    block: int = 0
    demands: Demands = Demands()


class _Part(NamedTuple):
    """A translated part of a template, with what its surroundings need to know of it."""

    pieces: Expression
    has_sign: bool = False  # in all its forms, so that it is typed rather than said
    has_context: bool = False  # in some list, so that it depends on the block's demands
    slots: frozenset[str] = frozenset()  # that it may fill


class Translation:
    """The rules of a hassil document, with `lists` in place of the lists and rules of the same names.

    Each intent becomes a public rule. An expansion rule becomes one rule for each scope that changes it, and
    a list one for each slot and each set of entries that a block's context lets through.
    """

    def __init__(self, source: Source, reading: Reading, lists: Mapping[str, Choice]) -> None:
        from hassil import expression

        self._kinds, document = expression, source.document
        self.source, self.reading, self.bound = source, reading, lists
        self.language = str(source.field(document, "language", str))
        self.ignores_spaces = is_true(source.field(document, "settings", dict).get("ignore_whitespace"))
        self.top = self._scope(document, _Scope({}, {}), 0)
        self.rules: dict[str, Rule] = {}
        self.intents: list[str] = []
        self.keywords: dict[str, frozenset[str]] = {}  # of the rules that must have one
        self.open_lists: list[str] = []  # run-time lists that nothing fills
        self.fillable = {*self.top.rules, *self.top.lists, *RUN_TIME_LISTS}
        self.is_recursive = self.lacks_definitions = False
        self._templates: list[Template] = []
        self._reader = ListReader(source, self.language, self.ignores_spaces, self._piece)
        self._lists: dict[tuple[str, int], SlotList] = {}  # by name and block
        self._list_parts: dict[tuple[str, int, str | None, Demands | None], _Part] = {}
        self._rule_parts: dict[tuple[str, int, Demands | None], _Part] = {}
        self._unfinished: set[tuple[str, int, Demands | None]] = set()
        self._keys_given: dict[int, frozenset[str]] = {}  # by the identity of entries of lists
        self._passages: dict[str, Passage] = {}
        # Intents and lists have the first claim to their names: Swedish has both {name} and <name>.
        self._taken = Names([*document["intents"], *self.top.lists, *RUN_TIME_LISTS, *lists])
        self._translate(document["intents"])

    @property
    def templates(self) -> Templates:
        phrases = self.source.field(self.source.document, "skip_words", list)
        words = (scripts.split_unspaced(self.reading.spoken(str(one).replace("’", "'"))) for one in phrases)
        skipped = (" ".join(word.strip(PUNCTUATION) for word in phrase.split()) for phrase in words)
        return Templates(
            tuple(self._templates),
            self.rules,
            (*filter(str.strip, skipped),),
            self.ignores_spaces,
            bool(self.open_lists),
        )

    @cached_property
    def _list_names(self) -> set[str]:
        written = (re.findall(r"\{@?([^{}:\s\"]+)[:}]", file.text) for file in self.source.files)
        return set(self.top.lists).union(*written)

    def _translate(self, intents: Document) -> None:
        place = Place(self.source.name)
        try:
            for intent in intents:
                self._intent(str(intent), self.source.field(intents, intent, dict))
            lacks_definitions, used = self.lacks_definitions, {name for name, _, _ in self._rule_parts}
            for rule in self.top.rules:
                if rule not in used:
                    self._rule(rule, self.top, "")
            self.lacks_definitions = lacks_definitions  # what a rule lacks matters only if it is used
        except RecursionError:
            raise FstlmError(f"brackets or rules are nested over {limits.NESTING} deep", place) from None
        if not self.intents:
            remedy = (
                "list them under data: - sentences:, and see that the lists have the context they require"
            )
            raise FstlmError("no intent has any sentences", place, remedy)

    def _scope(self, owner: Document, outer: _Scope, block: int) -> _Scope:
        rules, lists = (self.source.field(owner, key, dict) for key in ("expansion_rules", "lists"))
        return _Scope({**outer.rules, **rules}, {**outer.lists, **lists}, block) if rules or lists else outer

    def _intent(self, intent: str, definition: Document) -> None:
        blocks = self.source.field(definition, "data", list)
        if not (templates := [template for block in blocks for template in self._block(intent, block)]):
            return
        self.intents.append(intent)
        self._templates += (template._replace(share=1 / len(templates)) for template in templates)
        place, options = self.source.place(intent), []
        for template in templates:
            options.append(template.pieces)
            if template.keywords:  # they are looked for once the words are whole
                self.keywords[rule := self._taken.new(intent)] = template.keywords
                self.rules[rule], options[-1] = Rule(template.pieces, place=place), Reference(rule)
        self.rules[intent] = Rule(Sequence((Tag(intent), Choice(tuple(options)))), True, place)

    def _block(self, intent: str, block: Document) -> Iterator[Template]:
        scope = self._scope(block, self.top, id(block))._replace(demands=demands_of(block, self.source))
        keywords = frozenset(fold(str(word)) for word in self.source.field(block, "required_keywords", list))
        values = self.source.field(block, "slots", dict).items()
        fixed = [
            Slot(str(slot), NULL, text) for slot, value in values if (text := value_of(value)) is not None
        ]
        for template in self.source.field(block, "sentences", list):
            pieces, _, _, filled = self._template(template, scope)
            for key, required in scope.demands.required:
                if required and self._is_given_by_lists(key, scope):
                    pieces = self._passage(key).of(pieces)
            if pieces is not VOID:
                # The later of two values holds, and a slot that is said beats one that is fixed.
                defaults = [slot for slot in fixed if slot.name in filled]
                pieces = Sequence((*defaults, pieces, " ", *(slot for slot in fixed if slot not in defaults)))
                yield Template(intent, pieces, 1, keywords, self._wildcard_edge(template, scope))

    def _is_given_by_lists(self, key: str, scope: _Scope) -> bool:
        """A key that no list has is left to the caller, as is the area of the device that listens."""
        return key in self._reader.context_keys(scope.lists, self.bound, scope.block)

    def _passage(self, key: str) -> Passage:
        if key not in self._passages:
            self._passages[key] = Passage(self.rules, lambda part: key in self._keys_given.get(id(part), ()))
        return self._passages[key]

    def _wildcard_edge(self, template: str, scope: _Scope) -> Edge:
        def is_wildcard(node: "TemplateNode") -> bool:
            if not isinstance(node, self._kinds.ListReference):
                return False
            known = self._lists.get((node.list_name, scope.block))
            return known is not None and known.is_wildcard

        node = _parse(template)
        items = node.items if isinstance(node, self._kinds.Sequence) else [node]
        return "start" if is_wildcard(items[0]) else "end" if is_wildcard(items[-1]) else None

    def _template(self, template: object, scope: _Scope) -> _Part:
        if not isinstance(template, str):
            start = next(iter(template), "") if isinstance(template, list | dict) else template
            place = self.source.place(str(start))
            raise FstlmError("a template must be text", place, "put it in quotes if it starts with [ or {")
        if (node := _parse_or_none(template)) is None:
            cause = f"the brackets of {template!r} do not pair up, or hold nothing"
            raise FstlmError(cause, self.source.place(template), "write a bracket that is a letter as \\(")
        return self._part(node, scope, template)

    def _part(self, node: "TemplateNode", scope: _Scope, template: str) -> _Part:
        kinds = self._kinds
        if isinstance(node, kinds.TextChunk):
            return _Part(self._piece(node.original_text), SIGN.search(node.text) is not None)
        if isinstance(node, kinds.RuleReference):
            return self._rule(node.rule_name, scope, template)
        if isinstance(node, kinds.ListReference):
            return self._list(node.list_name, None if node.is_capture else node.slot_name, scope, template)
        assert isinstance(node, kinds.Group)
        parts = [self._part(item, scope, template) for item in node.items]
        if len(parts) < 2:
            return parts[0] if parts else _Part(NULL)
        items, signs, contexts, slots = zip(*parts)
        pieces: Expression
        if isinstance(node, kinds.Alternative):
            pieces, has_sign = self._choice(items, signs, node.is_optional), all(signs)
        elif any(item is VOID for item in items):
            pieces, has_sign = VOID, False
        elif isinstance(node, kinds.Permutation):
            if len(items) > _MOST_PERMUTED:
                cause = f"{len(items)} parts in any order are too many; the limit is {_MOST_PERMUTED}"
                raise FstlmError(cause, self.source.place(template))
            pieces, has_sign = Choice(tuple(map(Sequence, permutations(items)))), any(signs)
        else:
            pieces, has_sign = Sequence(items), any(signs)
        return _Part(pieces, has_sign, any(contexts), frozenset().union(*slots))

    def _choice(
        self, items: tuple[Expression, ...], signs: tuple[bool, ...], is_optional: bool
    ) -> Expression:
        """Beside an alternative in words, one with a sign is only typed. So is a number beside its name."""
        words = {item.strip().lower() for item in items if isinstance(item, str)}
        numbers = {word for word in words if word.isdecimal() and is_spelled_as(word, words, self.language)}
        weights = [
            float(not (has_sign or (isinstance(item, str) and item.strip() in numbers)))
            for item, has_sign in zip(items, signs)
        ]
        if not is_optional:
            return choice_among(list(items), weights)
        return choice_among([choice_among(list(items[:-1]), weights[:-1]), NULL], [max(weights[:-1]), 1.0])

    def _piece(self, text: str) -> Expression:
        return piece(f" {text} " if self.ignores_spaces else str(text), self.reading)

    def _rule(self, name: str, scope: _Scope, template: str) -> _Part:
        """A reference for `<name>`. The rule is translated when it is first met in a scope."""
        if name not in scope.rules:
            return self._undefined(name, template)
        general, special = (name, scope.block, None), (name, scope.block, scope.demands)
        if part := self._rule_parts.get(general) or self._rule_parts.get(special):
            self.is_recursive |= special in self._unfinished
            return part
        self.fillable.add(name)
        is_filled = name in self.bound and name not in self._list_names
        if is_filled and name not in self.rules:
            rule = name
        else:
            rule = self._taken.new(f"{name}_rule" if name in self._list_names else str(name))
        self._rule_parts[special] = _Part(Reference(rule))  # before the body, which may refer to it
        self._unfinished.add(special)
        body = self._entries(name, name, scope) if is_filled else self._template(scope.rules[name], scope)
        self._unfinished.remove(special)
        part = self._defined(rule, body, str(scope.rules[name]))
        self._rule_parts[special] = self._rule_parts[special if part.has_context else general] = part
        return part

    def _defined(self, rule: str, body: _Part, written: str) -> _Part:
        if body.pieces is VOID and not self.is_recursive:
            return body
        self.rules[rule] = Rule(body.pieces, place=self.source.place(written))
        return body._replace(pieces=Reference(rule))

    def _undefined(self, name: str, template: str) -> _Part:
        """A reference that is left for the compiler to report, unless a list is bound to it."""
        self.fillable.add(name)
        if name in self.bound:
            return self._list(name, name, self.top, template)
        self.lacks_definitions = True
        return _Part(Reference(name if name not in self._taken else f"<{name}>", self.source.place(template)))

    def _list(self, name: str, slot: str | None, scope: _Scope, template: str) -> _Part:
        """A reference for `{name:slot}`. The name may be a range, as `0..9,3`; a capture has no slot."""
        general, special = (name, scope.block, slot, None), (name, scope.block, slot, scope.demands)
        if part := self._list_parts.get(general) or self._list_parts.get(special):
            return part
        is_inline = _INLINE_RANGE.fullmatch(name) is not None
        if not (is_inline or name in scope.lists or name in self.bound or name in RUN_TIME_LISTS):
            return self._undefined(name, template)
        self.fillable.add(name)
        if keeps_name := not (is_inline or name in self.rules or name in self.source.document["intents"]):
            self._taken.reserve(name)
        body = self._entries(name, slot, scope)
        part = self._defined(name if keeps_name else self._taken.new(slot or name), body, name)
        if self._lists[name, scope.block].is_free:
            edge = " " if self.ignores_spaces else NULL
            part = part._replace(pieces=Sequence((edge, part.pieces, AFTER_WILDCARD, edge)))
        self._list_parts[special if part.has_context else general] = part
        return part

    def _entries(self, name: str, slot: str | None, scope: _Scope) -> _Part:
        if (name, scope.block) not in self._lists:
            self._lists[name, scope.block] = self._read_list(name, scope)
        entries = self._lists[name, scope.block]
        body, keys_given = entries.filling(slot, scope.demands)
        if name == "name" and not entries.contexts:  # nothing is known against any of them
            keys_given = [(body, self._reader.context_keys(scope.lists, self.bound, scope.block))]
        self._keys_given.update((id(part), keys) for part, keys in keys_given)
        return _Part(body, has_context=bool(entries.contexts), slots=frozenset([slot] if slot else []))

    def _read_list(self, name: str, scope: _Scope) -> SlotList:
        if name in self.bound:
            return self._reader.bound(self.bound[name])
        if inline := _INLINE_RANGE.fullmatch(name):
            return self._reader.range(name, {"from": inline[1], "to": inline[2], "step": inline[3]})
        if name not in scope.lists:
            if name not in self.open_lists:
                self.open_lists.append(name)
            return self._reader.open()
        plain = scope._replace(demands=Demands())
        return self._reader.defined(name, scope.lists[name], lambda said: self._template(said, plain).pieces)


@lru_cache(maxsize=1 << 14)
def _parse(template: str) -> "TemplateNode":
    from hassil.parse_expression import parse_sentence

    return parse_sentence(template if template.strip() else "[ ]").expression


def _parse_or_none(template: str) -> "TemplateNode | None":
    from hassil.parser import ParseError

    try:
        return _parse(template)
    except (ParseError, AssertionError):
        return None
