"""Interpolating class models, with each other and with word models."""

from collections.abc import Sequence

import numpy as np

from fstlm.ngram.classes.class_model import ClassModel
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.member_networks import ARRAYS, as_class, mixture
from fstlm.ngram.mixing import interpolate
from fstlm.ngram.model import Model
from fstlm.wfst.network import Network
from fstlm.wfst.operations.optimize import optimize


def interpolate_classes(parts: Sequence[tuple[Model | ClassModel, float]], by_history: bool) -> ClassModel:
    """From models and their weights, which are above zero. A class that several have gets all their members.

    Where the models differ in their classes, the weights follow the history: a model that never says a class
    token knows nothing of what comes after one, and would only dilute the models that do.
    """
    ngrams = [model.ngrams if isinstance(model, ClassModel) else model for model, _ in parts]
    differ = len({frozenset(model.class_tokens) for model, _ in parts}) > 1
    mixed = interpolate(ngrams, [weight for _, weight in parts], by_history or differ)
    versions: dict[str, list[tuple[Network, float]]] = {}
    weighted: set[str] = set()
    for model, weight in parts:
        if isinstance(model, ClassModel):
            weighted |= model.classes.weighted
            for token, network in model.classes.definitions.items():
                versions.setdefault(token, []).append((network, weight))
    definitions = {token: _blended(own) for token, own in versions.items()}
    return ClassModel(mixed, Classes(definitions, frozenset(weighted)))


def _blended(versions: Sequence[tuple[Network, float]]) -> Network:
    networks, weights = zip(*versions)
    if all(_same(network, networks[0]) for network in networks[1:]):
        return versions[0][0]
    return as_class(optimize(mixture(networks, weights)))


def _same(one: Network, other: Network) -> bool:
    return one.vocabulary.words == other.vocabulary.words and all(
        np.array_equal(getattr(one, name), getattr(other, name)) for name in ARRAYS
    )
