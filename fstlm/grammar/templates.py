"""A grammar that is written over characters, as Home Assistant's is, in its two uses.

*Typed* text is matched against the templates themselves, by `parsing.templates`. All else needs whole words
that can be said, and gets them from `TemplateRules`, which joins the pieces only when it is first asked.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from fstlm.grammar.tree import NULL, Choice, Expression, Grammar, Rule, Sequence

# Control characters stand for wildcards among the pieces, since letters may touch them.
ANY_WORDS, ANY_ONE_WORD, AFTER_WILDCARD = "\x01", "\x02", "\x03"
PUNCTUATION = ".。,，?¿？؟!¡！;；:：…—–―"  # what hassil takes off the ends of words

Edge = Literal["start", "end"] | None


class Template(NamedTuple):
    """One way to say an intent."""

    intent: str
    pieces: Expression
    share: float  # of its intent's probability
    keywords: frozenset[str]  # one of which the sentence must have, if there are any
    wildcard_at: Edge  # there, skip words belong to the wildcard


@dataclass(frozen=True, eq=False)
class Templates:
    """Strings run together unless a space parts them. Alternatives of weight 0 are typed, but not said."""

    templates: tuple[Template, ...]
    rules: Mapping[str, Rule]  # all that the templates refer to; none is recursive
    skip_words: tuple[str, ...]  # which a sentence may have anywhere
    ignores_spaces: bool
    has_open_lists: bool  # which stand for any one word

    @cached_property
    def intents(self) -> frozenset[str]:
        return frozenset(template.intent for template in self.templates)


@dataclass(frozen=True, eq=False, repr=False)
class TemplateRules(Mapping[str, Rule]):
    """The rules in whole words. A grammar that is given other rules thereby loses the templates too."""

    templates: Templates
    join: Callable[[], Mapping[str, Rule]]

    @cached_property
    def _joined(self) -> Mapping[str, Rule]:
        return self.join()

    def __contains__(self, name: object) -> bool:
        return name in self.templates.intents or name in self._joined

    def __getitem__(self, name: str) -> Rule:
        return self._joined[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._joined)

    def __len__(self) -> int:
        return len(self._joined)


def templates_of(grammar: Grammar) -> Templates | None:
    """The templates that the grammar's sentences come from, if it has any and starts from their intents."""
    if isinstance(grammar.rules, TemplateRules) and grammar.rules.templates.intents.issuperset(grammar.roots):
        return grammar.rules.templates
    return None


def with_skip_words(grammar: Grammar) -> Grammar:
    """For a recognizer: two skip words may also come before a sentence, and one after it."""
    templates = templates_of(grammar)
    if not (templates and templates.skip_words):
        return grammar
    skipped = Choice((NULL, Choice(templates.skip_words)), (19, 1))
    rules = dict(grammar.rules)
    for root in grammar.roots:
        rules[root] = replace(rules[root], body=Sequence((skipped, skipped, rules[root].body, skipped)))
    return replace(grammar, rules=TemplateRules(templates, rules.copy))


def fold(text: str) -> str:
    """Without distinctions of case, Turkish and Greek ones included. Each character stays in its place."""
    return text.replace("İ", "i").lower().replace("ı", "i").replace("ς", "σ")
