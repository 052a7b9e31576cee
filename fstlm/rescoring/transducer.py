"""Confusions for people and for other programs: as a table, and as an ordinary transducer."""

import csv
import io

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges
from fstlm.base.errors import FstlmError, did_you_mean
from fstlm.rescoring.confusions import ANY, Confusions
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import BEGIN, END, UNKNOWN
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.operations.basic import trim


def table(confusions: Confusions) -> str:
    """The rules with the highest odds first. An empty context stands for any."""
    rules = np.argsort(-confusions.odds, kind="stable")
    patterns = confusions.patterns.take(rules)
    left, right, state = confusions.contexts.take(patterns, axis=0).T
    words = np.array([*confusions.vocabulary.words, ""], object)
    phrases = np.array(list(confusions.phrases), object)
    states = np.array(["<none>", *confusions.states, ""], object)
    odds = map("{:.4g}".format, confusions.odds.take(rules).tolist())
    heard, said = phrases[confusions.heard.take(patterns)], phrases[confusions.said.take(rules)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(("left", "heard", "right", "state", "said", "odds"))
    writer.writerows(zip(words[left], heard, words[right], states[state], said, odds))
    return text.getvalue()


def transducer(confusions: Confusions, state: str | None = None) -> Network:
    """From what was heard to what was said, in one state. Copying a word is free, and an edit costs -ln odds.

    For each word w there is a state "w was just copied", from which rules with w on their left start, and
    a state "w must be copied next", where rules with w on their right end. Two more do so for any word.
    """
    if state is not None and state not in confusions.states:
        raise FstlmError(
            f"the confusions have no state {state}", remedy=did_you_mean(state, confusions.states)
        )
    size, phrases = len(confusions.vocabulary), confusions.phrases
    after_any, before_any = 2 * size, 2 * size + 1
    left, right, in_state = confusions.contexts.take(confusions.patterns, axis=0).T
    rules = np.flatnonzero(
        (in_state == ANY) | (in_state == (confusions.states.index(state) + 1 if state else 0))
    )

    # Each rule is a chain of arcs, as long as the longer of its two phrases.
    heard, said = confusions.heard.take(confusions.patterns.take(rules)), confusions.said.take(rules)
    lengths = np.maximum(phrases.lengths.take(heard), phrases.lengths.take(said))
    bounds = offsets_of(lengths)
    sources = before_any + 1 + np.arange(bounds[-1])
    targets, costs = sources + 1, np.zeros(bounds[-1])
    sources[bounds[:-1]] = np.where(left == ANY, after_any, left).take(rules)
    targets[bounds[1:] - 1] = np.where(right == ANY, before_any, size + right).take(rules)
    costs[bounds[:-1]] = -np.log(confusions.odds.take(rules))

    # Three arcs copy each word, and an epsilon arc forgets which word was just copied.
    words, each = np.arange(UNKNOWN, size), np.arange(size)
    copying = np.concatenate([np.full(len(words), after_any), np.full(len(words), before_any), size + words])
    labels = np.concatenate([np.tile(words, 3), np.full(size, EPSILON)])
    final_costs = np.full(before_any + 1 + bounds[-1], np.inf)
    final_costs[[after_any, before_any, size + END]] = 0
    network = Network.from_arcs(
        confusions.vocabulary,
        BEGIN,
        np.concatenate([sources, copying, each]),
        np.concatenate([targets, np.tile(words, 3), np.full(size, after_any)]),
        np.concatenate([_padded(phrases, heard, lengths), labels]),
        np.concatenate([costs, np.zeros(len(labels))]),
        final_costs,
        np.concatenate([_padded(phrases, said, lengths), labels]),
        ("", *confusions.vocabulary.words[1:]),
        name="<confusions>",
    )
    return trim(network)


def _padded(phrases: Corpus, rows: Array, lengths: Array) -> Array:
    """The words of these phrases end to end, each followed by epsilons up to its length."""
    places = ranges(phrases.offsets.take(rows), lengths)
    is_word = places < (phrases.offsets.take(rows + 1) - 1).repeat(lengths)
    return np.where(is_word, phrases.tokens.take(places, mode="clip"), EPSILON)
