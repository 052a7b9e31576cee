"""`phrases`: a model whose tokens are words, classes and the phrases of both that lower perplexity."""

from fstlm.api.classes import ClassSource, as_classes
from fstlm.api.coercion import as_text, as_vocabulary
from fstlm.api.types import Source
from fstlm.modeling.multigrams import train_multigrams
from fstlm.ngram.classes.class_model import ClassModel
from fstlm.text.vocabulary import Vocabulary


def phrases(
    text: Source,
    *,
    classes: ClassSource | None = None,
    dev: Source | None = None,
    order: int = 3,
    smoothing: str = "kneser-ney",
    vocab: Source | Vocabulary | None = None,
    tries: int = 100,
) -> ClassModel:
    """A class multigram model of the text. `ngram.phrases.phrases_in(model.classes)` lists its phrases.

    Args:
        text: The training sentences.
        classes: Their members are tagged first, so a phrase may hold a class. See `as_classes`.
        dev: A phrase is kept if it lowers the perplexity of these sentences, or else of a tenth of the text.
        order: The length of the n-grams, in tokens.
        smoothing: As in `train`.
        vocab: Fixes the words. Any other counts as `<unk>`.
        tries: How many pairs of neighboring tokens to try.

    Example:
        >>> model = fstlm.phrases(["thank you very much", "no thank you"] * 20, order=1, tries=3)
        >>> "$thank+you" in model.class_tokens
        True
    """
    return train_multigrams(
        as_text(text),
        None if dev is None else as_text(dev),
        None if classes is None else as_classes(classes),
        None if vocab is None else as_vocabulary(vocab),
        order=order,
        smoothing=smoothing,
        tries=tries,
    )
