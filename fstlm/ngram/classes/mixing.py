"""Interpolating class models, with each other and with word models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fstlm.ngram.classes.classes import Classes
from fstlm.ngram.classes.model import ClassModel
from fstlm.ngram.classes.networks import ARRAYS, as_class, mixture
from fstlm.ngram.mixing import interpolate
from fstlm.ngram.model import Model
from fstlm.wfst.network import Network
from fstlm.wfst.optimize import optimize


def interpolate_classes(parts: Sequence[tuple[Any, float]], by_history: bool) -> ClassModel:
    """From models and their weights, which are above zero. A class that several have gets all their members.

    Where the models differ in their classes, the weights follow the history: a model that never says a class
    token knows nothing of what comes after one, and would only dilute the models that do.
    """
    classes = [(model.classes, weight) for model, weight in parts if not isinstance(model, Model)]
    token_sets = {frozenset(() if isinstance(model, Model) else model.classes.tokens) for model, _ in parts}
    ngrams = [model if isinstance(model, Model) else model.ngrams for model, _ in parts]
    mixed = interpolate(ngrams, [weight for _, weight in parts], by_history or len(token_sets) > 1)
    definitions = {
        token: _blended(
            [(own.definitions[token], weight) for own, weight in classes if token in own.definitions]
        )
        for token in dict.fromkeys(token for own, _ in classes for token in own.tokens)
    }
    return ClassModel(mixed, Classes(definitions, frozenset().union(*(own.weighted for own, _ in classes))))


def _blended(versions: Sequence[tuple[Network, float]]) -> Network:
    networks, weights = zip(*versions)
    if all(_same(network, networks[0]) for network in networks[1:]):
        return versions[0][0]
    return as_class(optimize(mixture(networks, weights))) or versions[0][0]


def _same(one: Network, other: Network) -> bool:
    return one.vocabulary.words == other.vocabulary.words and all(
        np.array_equal(getattr(one, name), getattr(other, name)) for name in ARRAYS
    )
