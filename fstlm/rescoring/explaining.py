"""Why each result has its score, and what it means."""

from collections.abc import Mapping, Sequence

import numpy as np

from fstlm.base.arrays import Array
from fstlm.grammar.tree import Grammar
from fstlm.ngram.protocol import LanguageModel
from fstlm.rescoring.candidates import Candidates
from fstlm.rescoring.features import GrammarFor, by_grammar
from fstlm.text.store import Record
from fstlm.text.turns import Hypothesis
from fstlm.wfst.network import Network


def explanations(
    candidates: Candidates,
    rows: Array,
    parts: Mapping[str, Array],
    models: Sequence[LanguageModel],
    grammar_for: GrammarFor,
) -> list[Record]:
    """For each row, its weighted `features`, and its `parse` if there are classes or a grammar."""
    from fstlm.grammar.parsing.parser import parses

    sentences = candidates.sentences.take(rows)
    found: list[Record] = [{} for _ in rows]
    if tagger := next((model for model in models if model.class_tokens), None):
        found = [{"classes": tagged} for tagged in tagger.tag(sentences)]
    owners = candidates.groups.owners.take(rows)
    for grammar, some in by_grammar(grammar_for, candidates.lists.states, owners):
        for row, parse in zip(some.tolist(), parses(grammar, sentences.take(some))):
            found[row] |= {name: parse[name] for name in ("accepted", "tags", "slots")}
    table = (np.column_stack(list(parts.values())).take(rows, axis=0).round(6) + 0.0).tolist()
    return [
        {"features": dict(zip(parts, values))} | ({"parse": parse} if parse else {})
        for values, parse in zip(table, found)
    ]


def add_tolerant_meanings(hyps: Sequence[Hypothesis], grammar: Grammar | Network) -> None:
    """Give explained hypotheses `tags` and `slots`, and put the whole tolerant parse in their `parse`."""
    from fstlm.grammar.parsing.tolerant.parser import tolerant_meanings

    for hyp, meaning in zip(hyps, tolerant_meanings(grammar, [hyp.text for hyp in hyps])):
        hyp.extra["parse"] |= meaning._asdict()
        hyp.extra |= {"tags": meaning.tags, "slots": meaning.slots}
