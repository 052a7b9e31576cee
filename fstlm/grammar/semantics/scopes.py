"""What a grammar keeps of its SRGS files so that their tags can be evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fstlm.grammar.tree import Grammar

LITERALS = "semantics/1.0-literals"


@dataclass(frozen=True, eq=False)
class Scope:
    """One file. Its rules share its tag format, and the variables that its header tags declare."""

    file: str
    tag_format: str = ""
    header_tags: tuple[str, ...] = ()
    # For each rule, its `x` in `rules.x`; None for a root that is referred to by file alone.
    names: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class ScriptedGrammar(Grammar):
    """A grammar that was read from SRGS."""

    main: Scope = field(default_factory=lambda: Scope("<grammar>"))
    scopes: Mapping[str, Scope] = field(default_factory=dict)  # by rule, for the rules of other files
    helpers: frozenset[str] = frozenset()  # rules that the reader made of groups, which tags do not see
