"""Classes from lists, grammars and networks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.tree import Choice, Grammar, walk
from fstlm.modeling.sources import stochastic_network
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.member_networks import no_members, of_phrases
from fstlm.ngram.classes.tokens import token_for
from fstlm.wfst.network import Network
from fstlm.wfst.operations.basic import is_empty


class Phrases(NamedTuple):
    """A list that a program gives. It may be empty."""

    phrases: Sequence[str]
    weights: Sequence[float] | None = None


ClassMembers = Phrases | Grammar | Network


def classes_of(members: Mapping[str, ClassMembers], name: str = "<classes>", lower: bool = False) -> Classes:
    """A class `$NAME` for each name. One whose source states weights, even equal ones, keeps them."""
    names: dict[str, str] = {}
    for key in members:
        token = token_for(key.lower() if lower else key)
        if (other := names.setdefault(token, key)) != key:
            raise FstlmError(f"{other} and {key} both define the class {token}", Place(name), "rename one")
    networks = {token: _network_of(token, members[key]) for token, key in names.items()}
    weighted = frozenset(token for token, key in names.items() if _states_weights(members[key]))
    return Classes.of(networks, weighted, name)


def _network_of(token: str, members: ClassMembers) -> Network:
    if isinstance(members, Phrases):
        return of_phrases(token, *members)
    return no_members() if isinstance(members, Network) and is_empty(members) else stochastic_network(members)


def _states_weights(members: ClassMembers) -> bool:
    if isinstance(members, Phrases):
        return members.weights is not None
    if isinstance(members, Network):
        return bool(members.costs.any())
    parts = (part for rule in members.rules.values() for part in walk(rule.body))
    return any(isinstance(part, Choice) and part.weights is not None for part in parts)
