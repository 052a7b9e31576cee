"""`mix` and `mixture`: linear interpolation."""

from collections.abc import Sequence

from fstlm.api.coercion import as_model_or_source, as_text, as_vocabulary
from fstlm.api.types import Source
from fstlm.base.workspace import Workspace, budget
from fstlm.modeling.mixture import Mixture, fit_mixture
from fstlm.modeling.model_edits import EditableModel
from fstlm.text.vocabulary import Vocabulary


def mix(
    *sources: Source,
    weights: Sequence[float] | None = None,
    dev: Source | None = None,
    vocab: Source | Vocabulary | None = None,
    order: int = 3,
    smoothing: str = "kneser-ney",
    worth: float | None = None,
    by_history: bool = False,
    memory: int | str | None = None,
) -> EditableModel:
    """The linear interpolation of models, as one normalized backoff model.

    Args:
        sources: Models. A grammar, text or count file is first trained with `order` and `smoothing`.
        weights: One for each source, on any scale. They are equal unless given or tuned.
        dev: Held-out text that tunes the weights and each grammar's worth, except those that are given.
        vocab: Fixes the words.
        order: As for `train`, and so are `smoothing`, `worth` and `memory`.
        by_history: Weigh each model more in the histories that it finds likely.

    Example:
        >>> "weather" in fstlm.mix("player.jsgf", ["how is the weather"], weights=[9, 1]).vocabulary
        True
    """
    with budget(memory):
        return mixture(
            *sources,
            weights=weights,
            dev=dev,
            vocab=vocab,
            order=order,
            smoothing=smoothing,
            worth=worth,
            memory=memory,
        ).merged(by_history)


def mixture(
    *sources: Source,
    weights: Sequence[float] | None = None,
    dev: Source | None = None,
    vocab: Source | Vocabulary | None = None,
    order: int = 3,
    smoothing: str = "kneser-ney",
    worth: float | None = None,
    memory: int | str | None = None,
) -> Mixture:
    """What `mix` merges: the components, with the weights and worths that were tuned. It takes the same.

    Example:
        >>> tuned = fstlm.mixture("player.jsgf", ["how is the weather"], dev=["play jazz", "stop"])
        >>> tuned.weights[0] > tuned.weights[1]
        True
    """
    with budget(memory):
        return fit_mixture(
            list(map(as_model_or_source, sources)),
            Workspace(memory),
            weights=weights,
            dev=None if dev is None else as_text(dev),
            vocabulary=None if vocab is None else as_vocabulary(vocab),
            order=order,
            smoothing=smoothing,
            worth=worth,
        )
