"""`score`: how well a model predicts a text."""

from collections.abc import Iterator
from typing import Any

from fstlm.ngram.scoring import Score, score_text, sentence_details
from fstlm.text.store import Record
from fstlm.verbs.loading import as_model, as_text, check_case


def score(model: Any, text: Any, *, state: str | None = None) -> Score:
    """Perplexity and the other totals, and the log10 probability of each sentence."""
    return score_text(*_checked(model, text, state))


def score_details(
    model: Any, text: Any, *, state: str | None = None, words: bool = False
) -> Iterator[Record]:
    """A record for each sentence, which with `words` lists each word's probability too."""
    return sentence_details(*_checked(model, text, state), words)


def _checked(model: Any, text: Any, state: str | None) -> tuple[Any, Any]:
    model, text = as_model(model, state), as_text(text)
    check_case(model, text)
    return model, text
