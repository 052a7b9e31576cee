"""`score`: how well a model predicts a text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fstlm.base.arrays import Array
from fstlm.ngram.scoring import Score, score_text, sentence_details
from fstlm.text import files
from fstlm.text.corpus import Text
from fstlm.text.store import Record
from fstlm.verbs import stored
from fstlm.verbs.loading import as_model, as_text, as_turns, check_case, load


def score(model: Any, text: Any, *, state: str | None = None) -> Score:
    """Perplexity and the other totals, and the log10 probability of each sentence.

    A per-state model scores each turn in its own state, unless `state` names one for all.
    """
    model, source = _loaded(model, text, state)
    parts, order = _by_state(model, source)
    total = Score.total(score_text(*part) for part in parts)
    if 2 * total.oov > total.words:  # looking takes longer than a small job does
        check_case(model, as_text(source))
    return total if order is None else replace(total, sentence_log10_probs=total.sentence_log10_probs[order])


def score_details(
    model: Any, text: Any, *, state: str | None = None, words: bool = False
) -> Iterator[Record]:
    """A record for each sentence, which with `words` lists each word's probability too."""
    model, source = _loaded(model, text, state)
    check_case(model, as_text(source))
    parts, order = _by_state(model, source)
    records = (record for part in parts for record in sentence_details(*part, words))
    return records if order is None else map(list(records).__getitem__, order.tolist())


def _loaded(model: Any, source: Any, state: str | None) -> tuple[Any, Any]:
    return as_model(model, state), load(source) if isinstance(source, files.PATH_TYPES) else source


def _by_state(model: Any, source: Any) -> tuple[Iterable[tuple[Any, Text]], Array | None]:
    """Each model with its sentences, and if there are several, where each sentence of the source went."""
    are_turns = isinstance(source, list | tuple) and source and not isinstance(source[0], str)
    if not (are_turns and stored.kind_of(model) == "state model"):
        return [(model, as_text(source))], None
    turns, rows = [turn for turn in as_turns(source) if turn.ref], defaultdict(list)
    for row, turn in enumerate(turns):
        rows[turn.state or None].append(row)
    parts = (
        (model.for_state(name), Text([turns[row].ref or "" for row in own])) for name, own in rows.items()
    )
    return parts, np.argsort([row for own in rows.values() for row in own])
