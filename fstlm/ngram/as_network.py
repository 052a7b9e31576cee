"""A backoff model as a network whose failure arcs are epsilons, as recognizers take it."""

import numpy as np

from fstlm.base.arrays import Array, offsets_of
from fstlm.base.workspace import Workspace, released_blocks, released_slices
from fstlm.ngram.backoff import NEVER, BackoffNgrams
from fstlm.ngram.trie import ROOT, unigram
from fstlm.text.vocabulary import END, UNKNOWN
from fstlm.wfst.network import EPSILON, BackoffNetwork

COST_PER_LOG10 = -np.log(10)
LEAST_LOG10 = -1e3  # stands in for the logarithm of 0, since every arc has a finite cost


def to_network(model: BackoffNgrams) -> BackoffNetwork:
    """One state for each history, one arc for each n-gram, and a final weight for each that ends in `</s>`.

    State 0 is the empty history. An impossible n-gram keeps its arc, without which it would get the
    probability of backing off.
    """
    trie, workspace = model.trie, Workspace()
    is_state, states, state_count = _states(model, workspace)
    uses_unknown = _uses_unknown(model, states)
    jobs = [
        (block, trie.histories_of(block, order))
        for order in range(1, trie.order + 1)
        for block in trie.blocks(order)
    ]

    def having_arcs(block: slice, histories: slice) -> tuple[Array, Array]:
        """The n-grams that are arcs, and the histories that have a backoff arc."""
        has_arc = trie.words[block] > END
        if histories.start == ROOT:
            has_arc[UNKNOWN] = uses_unknown
        failing = histories.start + np.flatnonzero(is_state[histories])
        return block.start + np.flatnonzero(has_arc), failing[failing != ROOT]

    offsets = offsets_of(np.array(workspace.each(lambda job: sum(map(len, having_arcs(*job))), jobs)))
    sources, targets, words = (workspace.zeros(int(offsets[-1]), np.int32) for _ in range(3))
    costs = workspace.zeros(int(offsets[-1]), np.float64)
    final_costs = workspace.tabulate(state_count, np.float64, lambda _: np.inf)

    def convert(number: int) -> None:
        block, histories = jobs[number]
        endings = block.start + np.flatnonzero(trie.words[block] == END)
        final_costs[states.take(trie.contexts[endings])] = _costs(model.ngram_log10_probs[endings])
        nodes, failing = having_arcs(block, histories)
        keys, arcs = trie.keys.take(nodes), slice(offsets[number], offsets[number + 1])
        # Epsilon sorts first, so each backoff arc goes before the other arcs of its state.
        backoff_rows = keys.searchsorted(failing << 32) + np.arange(len(failing))
        is_word = np.ones(len(nodes) + len(failing), bool)
        is_word[backoff_rows] = False
        for column, of_words, of_backoffs in (
            (sources, states.take(keys >> 32), states.take(failing)),
            (targets, states.take(nodes), states.take(trie.suffixes.take(failing))),
            (words, keys, EPSILON),
            (costs, _costs(model.ngram_log10_probs.take(nodes)), _costs(model.log10_backoffs.take(failing))),
        ):
            column[arcs][is_word], column[arcs][backoff_rows] = of_words, of_backoffs

    workspace.each(convert, range(len(jobs)))
    return BackoffNetwork(
        trie.vocabulary, int(states[model.start]), sources, targets, words, costs, final_costs
    )


def _states(model: BackoffNgrams, workspace: Workspace) -> tuple[Array, Array, int]:
    """A mask of the trie's nodes that are states, the state that each node leads to, and how many there are.

    A history that would only pass on to its suffix gets no state of its own.
    """
    trie, suffixes = model.trie, model.trie.suffixes
    is_state = workspace.zeros(len(trie), bool)
    for block in released_slices(0, trie.history_count):
        is_state[block] = model.log10_backoffs[block] != 0
    for contexts in released_blocks(trie.contexts[1:], 1 << 20):
        is_state[contexts] = True
    is_state[model.start] = True
    states = workspace.running_count(is_state)
    count = int(states[-1]) + 1
    for level in map(trie.level, range(1, trie.order + 1)):
        for block in released_slices(level.start, level.stop):
            states[block] = np.where(is_state[block], states[block], states.take(suffixes[block]))
    return is_state, states, count


def _uses_unknown(model: BackoffNgrams, states: Array) -> bool:
    """Every trie has a unigram for `<unk>`. In a closed model it may still be a history, or follow one."""
    node = unigram(UNKNOWN)
    if model.ngram_log10_probs[node] > NEVER or states[node]:
        return True
    return any(UNKNOWN in words for words in released_blocks(model.trie.words[node + 1 :]))


def _costs(log10s: Array) -> Array:
    return np.multiply(np.maximum(log10s, LEAST_LOG10), COST_PER_LOG10, dtype=np.float64)
