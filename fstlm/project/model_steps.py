"""Steps whose result is a model or a rescorer, which the cache keeps as a .fstlm file."""

from collections.abc import Callable
from pathlib import Path

import fstlm
from fstlm.ngram.model import BackoffModel
from fstlm.project.cache import Cache, Figures, Step
from fstlm.rescoring.rescorer import Rescorer

_FILE = "model.fstlm"

Made = tuple[BackoffModel | Rescorer, Figures]  # the figures are a `description`, and the chosen `settings`


def model_step(cache: Cache, name: str, needs: object, make: Callable[[], Made]) -> Step:
    """`Cache.step` for a model or a rescorer. Its figures gain the `name`."""

    def work(folder: Path) -> Figures:
        model, figures = make()
        fstlm.save(model, folder / _FILE)
        return {"name": name, **figures}

    return cache.step(name, needs, work)


def model_of(step: Step) -> BackoffModel:
    model = fstlm.load(step.folder / _FILE)
    assert isinstance(model, BackoffModel)
    return model


def rescorer_of(step: Step) -> Rescorer:
    rescorer = fstlm.load(step.folder / _FILE)
    assert isinstance(rescorer, Rescorer)
    return rescorer
