"""`logits_processor`: a grammar or a model inside transformers' own `generate`."""

import math
from typing import TYPE_CHECKING

from fstlm.api.searchables import TokenSource, as_searchable, as_token_set
from fstlm.api.types import Source
from fstlm.base.errors import FstlmError

if TYPE_CHECKING:
    from fstlm.recognizers.neural.logits import GrammarLogitsProcessor


def logits_processor(
    lm: Source, tokens: TokenSource, *, lm_weight: float | None = None, language: str | None = None
) -> "GrammarLogitsProcessor":
    """Hold Whisper's `generate` to a grammar, or weight it by a model.

    Whisper may still write capitals, punctuation and numerals. `decode` does more: it is quicker, guards
    against early endings, and rejects other speech.

    Args:
        lm: Any grammar, network or model.
        tokens: The model's name or folder, or its file of tokens.
        lm_weight: The weight of `lm`'s log probabilities. With 0, it only forbids.
        language: A tag such as "de", in which numbers are said. By default it is the grammar's, or English.

    Returns:
        A processor for the list `logits_processor`. Its `prompt_ids` prompt Whisper from `lm`, and
        `text(ids)` gives a generated row in `lm`'s spelling.

    Example:
        >>> tokens = ["<|endoftext|>", "▁Twelve", "▁12", "-", "ounce", ".", *"abcdefghijklmnopqrstuvwxyz"]
        >>> processor = fstlm.logits_processor(["twelve ounce"], tokens)
        >>> processor.text([2, 3, 4, 5, 0])
        'twelve ounce'
    """
    from fstlm.lexicon.spelling import Lexicon
    from fstlm.recognizers.graphs import StateGraphs
    from fstlm.recognizers.languages import language_tag
    from fstlm.recognizers.neural.logits import GrammarLogitsProcessor

    if lm_weight is not None and not 0 <= lm_weight < math.inf:
        raise FstlmError(f"the language weight is {lm_weight:g}", remedy="give 0 or more")
    searched = as_searchable(lm)
    lexicon = Lexicon(as_token_set(tokens), language or language_tag(searched))
    (graph,) = StateGraphs(searched, None, lexicon, None).of(None)
    return GrammarLogitsProcessor(graph, lm_weight)
