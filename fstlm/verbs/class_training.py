"""Tagging the sources of `count` and `train`, however they are given."""

from typing import Any

from fstlm.modeling import class_training
from fstlm.modeling.class_training import fitted as fitted
from fstlm.verbs.classes import as_classes
from fstlm.verbs.loading import as_source, as_vocabulary


def tag_sources(inputs: Any, classes: Any, rules: Any, member_weights: str, vocab: Any, *rest: Any) -> Any:
    return class_training.tag_sources(
        list(map(as_source, inputs)),
        None if classes is None else as_classes(classes),
        [rules] if isinstance(rules, str) else rules,
        member_weights,
        None if vocab is None else as_vocabulary(vocab),
        *rest,
    )
