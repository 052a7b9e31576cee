"""`count` and `train`: from any mix of texts, grammars and count files."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fstlm.api.coercion import as_text, as_training_source, as_vocabulary
from fstlm.api.types import Source
from fstlm.base.workspace import Workspace
from fstlm.modeling import training
from fstlm.ngram.counts import Counts
from fstlm.ngram.model import Model
from fstlm.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from fstlm.api.classes import ClassSource
    from fstlm.ngram.classes.class_model import ClassModel
    from fstlm.ngram.classes.definitions import Classes


def count(
    *sources: Source,
    order: int = 3,
    weights: Sequence[float] | None = None,
    vocab: Source | Vocabulary | None = None,
    worth: float | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    classes: "ClassSource | None" = None,
    class_rules: Sequence[str] = (),
) -> Counts:
    """The n-gram counts of texts, grammars and count files, added up.

    A grammar's counts are exact expectations. With only grammars and no `worth`, they are for one sentence.
    The arguments are those of `train`.

    Example:
        >>> dict(fstlm.count(["play jazz", "play rock"], order=2).items())["<s>", "play"]
        2
    """
    return training.count(
        list(map(as_training_source, sources)),
        Workspace(memory, scheduler),
        order=order,
        weights=weights,
        vocabulary=None if vocab is None else as_vocabulary(vocab),
        worth=worth,
        classes=_as_classes(classes),
        class_rules=[class_rules] if isinstance(class_rules, str) else class_rules,
    )


def train(
    *sources: Source,
    order: int = 3,
    smoothing: str = "kneser-ney",
    weights: Sequence[float] | None = None,
    vocab: Source | Vocabulary | None = None,
    closed: bool = False,
    min_count: float | Sequence[float] = (),
    worth: float | None = None,
    dev: Source | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    classes: "ClassSource | None" = None,
    class_rules: Sequence[str] = (),
    member_weights: str = "auto",
) -> "Model | ClassModel":
    """A backoff n-gram model of the pooled sources. With classes, it is a class model.

    Args:
        sources: Texts, turns, grammars, networks and counts.
        order: The longest n-gram.
        smoothing: "kneser-ney", "witten-bell", "katz" or "absolute".
        weights: What each source's counts are multiplied by.
        vocab: Fixes the words. Any other is counted as `<unk>`.
        closed: Give `<unk>` no probability.
        min_count: A cutoff for each order, or one for all orders above the first.
        worth: How many sentences a grammar counts as. By default it follows the grammar's variety.
        dev: Held-out text that tunes `worth`.
        memory: A budget in bytes, or such as "1G". The default is half of the machine.
        scheduler: The address of a Dask scheduler to count on.
        classes: A class file, a folder of lists and grammars, or members by class name.
        class_rules: Rules of the grammars that become classes.
        member_weights: "learned", "given" or "uniform". With "auto", only those not given are learned.

    Example:
        >>> fstlm.train("player.jsgf", ["play some jazz"], order=2).order
        2
    """
    min_counts = np.atleast_1d(min_count).tolist()
    return training.train(
        list(map(as_training_source, sources)),
        Workspace(memory, scheduler),
        order=order,
        smoothing=smoothing,
        weights=weights,
        vocabulary=None if vocab is None else as_vocabulary(vocab),
        closed=closed,
        min_counts=[1, *min_counts] if len(min_counts) == 1 and order > 1 else min_counts,
        worth=worth,
        dev=None if dev is None else as_text(dev),
        classes=_as_classes(classes),
        class_rules=[class_rules] if isinstance(class_rules, str) else class_rules,
        member_weights=member_weights,
    )


def _as_classes(classes: "ClassSource | None") -> "Classes | None":
    if classes is None:
        return None
    from fstlm.api.classes import as_classes  # word models should not wait for this import

    return as_classes(classes)
