"""What a turn is searched with: the language of its dialogue state, and perhaps a grammar beside it."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.tree import Grammar
from fstlm.ngram.protocol import LanguageModel
from fstlm.text.turns import Hypothesis
from fstlm.wfst.network import Network

Searchable = Grammar | Network | LanguageModel


def in_state(lm: Searchable, state: str | None) -> Searchable:
    return lm.for_state(state) if isinstance(lm, LanguageModel) else lm


def grammars_by_state(grammar: Searchable) -> Callable[[str | None], Network | None]:
    """From a grammar whose rules are named as the states, or a per-state model that holds grammars."""
    if not isinstance(grammar, LanguageModel):
        from fstlm.dialogue.induction import network_for, state_networks

        return partial(network_for, state_networks(grammar))
    if not grammar.states:
        cause = f"expected a grammar or a network, but this is a {grammar.kind}"
        raise FstlmError(cause, Place(grammar.name), "give it to --lm")
    return grammar.grammar_for


def language_tag(*sources: Searchable | None) -> str | None:
    """The language that the first grammar among these declares."""
    return next((one.language for one in sources if isinstance(one, Grammar) and one.language), None)


def merged(
    of_lm: Sequence[Hypothesis], of_grammar: Sequence[Hypothesis] = (), *, by: str, margin: float
) -> list[Hypothesis]:
    """One list from those of the model and the grammar: the winner, the loser, and then the rest by score.

    The grammar wins unless the model's best is ahead by over `margin` in the field `by`.
    """
    lists = list(of_lm), list(of_grammar)
    for search, hyps in zip(("lm", "grammar"), lists):
        for hypothesis in hyps:
            hypothesis.extra["search"] = search
    for_lm, for_grammar = (hyps[0].to_json().get(by, -math.inf) if hyps else -math.inf for hyps in lists)
    winner, loser = lists if for_lm > for_grammar + margin else lists[::-1]
    distinct: dict[str, Hypothesis] = {}
    for hypothesis in winner[:1] + loser[:1] + sorted(winner[1:] + loser[1:], key=lambda one: -one.score):
        if distinct.setdefault(hypothesis.text, hypothesis) is not hypothesis:
            distinct[hypothesis.text].extra["search"] = "both"
    return list(distinct.values())
