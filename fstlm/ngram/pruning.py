"""Relative-entropy pruning (Stolcke, 1998): drop the n-grams whose loss changes the model least."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError
from fstlm.base.workspace import Workspace, released_blocks, released_slices
from fstlm.ngram.masses import Masses, chain_probabilities, power10
from fstlm.ngram.model import Model
from fstlm.ngram.normalization import normalized, remainders
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text.vocabulary import BEGIN, END

_TINY = 1e-100  # stands in for a mass of zero under a logarithm
_DIGIT_BITS = 16  # half of a float32


def prune(model: Model, threshold: float = 0, size: int | None = None) -> Model:
    """Drop each n-gram whose loss alone raises perplexity by less than the share `threshold`, as SRILM does,
    and then the least useful of the others until `size` are left.

    The unigrams stay, and so do the context and the suffix of each n-gram that stays. Those that stay keep
    their probabilities, and the backoff weights are derived again.
    """
    trie = model.trie
    if size is not None and size < trie.sizes[0]:
        cause = f"the model's {trie.sizes[0]:,} unigrams alone are more than {size:,} n-grams"
        raise FstlmError(cause, remedy="give a larger --size, or fewer words with --vocab")
    masses = Masses.of(model)
    losses, gains = _losses_and_gains(masses)
    keep = masses.workspace.tabulate(len(trie), bool, lambda _: True)
    if threshold:
        values = _usefulness(trie, losses, chain_probabilities(model))
        for block in released_slices(0, len(trie)):
            keep[block] = values[block] >= np.log1p(threshold)
    if size is not None and sum(map(np.count_nonzero, released_blocks(keep))) > size + 1:  # with the root
        _keep_greatest(keep, _usefulness(trie, losses, _visits(model, gains)), size + 1)
    return _keeping(masses, keep)


def _keeping(masses: Masses, keep: Array) -> Model:
    """The model with only these n-grams. Each history leaves to backoff what it did, and what it drops."""
    model, trie = masses.model, masses.model.trie
    left, workspace = masses.left, masses.workspace
    for block in released_slices(trie.bounds[2], len(trie)):
        np.add.at(left, trie.contexts[block], masses.probabilities[block] * ~keep[block])
    kept, (log10_probs, backoffs, left, suffixes) = trie.subset(
        keep, model.ngram_log10_probs, model.log10_backoffs, left, trie.suffixes
    )
    # Every suffix stays, so the links need only new numbers.
    numbers = workspace.running_count(keep[: trie.history_count])
    links = workspace.tabulate(len(kept), np.int32, lambda block: numbers.take(suffixes[block]))
    kept = Trie(kept.vocabulary, kept.keys, kept.bounds, suffixes=links)
    return normalized(kept, log10_probs, left, backoffs)


def _losses_and_gains(masses: Masses) -> tuple[Array, Array]:
    """For each n-gram `h w`, the relative entropy in nats of dropping it, given h, and how much more
    probability it has than backoff would give it.

    With p = P(w | h) and q = P(w | h'), dropping it makes h's backoff weight b = (left + p) / (unseen + q).
    That changes w's probability, and that of all the words that backed off already:

        loss = p log(p / (b q)) + left log(left / (b unseen))
    """
    model, trie = masses.model, masses.model.trie
    losses, gains = (masses.workspace.zeros(len(trie), np.float32) for _ in range(2))

    def measure(order: int, block: slice) -> None:
        histories = trie.histories_of(block, order)
        contexts = np.subtract(trie.contexts[block], histories.start, dtype=np.intp)
        left, _ = remainders(masses.listed[histories], masses.left[histories])
        left, unseen = (np.maximum(mass, _TINY).take(contexts) for mass in (left, masses.unseen[histories]))
        p, (q, _) = masses.probabilities[block], masses.lower_probabilities(block, order)
        b = (left + p) / (unseen + q)
        losses[block] = np.maximum(p * np.log(p / (b * q)) + left * np.log(left / (b * unseen)), 0)
        gains[block] = p - q * power10(model.log10_backoffs[histories]).take(contexts)

    for order in range(2, trie.order + 1):
        masses.workspace.each(partial(measure, order), trie.blocks(order))
    return losses, gains


def _visits(model: Model, gains: Array) -> Array:
    """How often the model's own text ends in each history, found by running the model for a few words.

    The chain rule misjudges this under Kneser-Ney, whose lower orders are not the frequencies of words.
    This is power iteration on the model as a Markov chain. A visit to a history is one to its suffixes too.
    """
    count, workspace = model.trie.history_count, Workspace()
    probabilities = workspace.tabulate(
        count, np.float64, lambda block: power10(model.ngram_log10_probs[block])
    )
    backoffs = workspace.tabulate(count, np.float64, lambda block: power10(model.log10_backoffs[block]))
    visits = workspace.zeros(count, np.float64)
    visits[ROOT] = 1
    for _ in range(model.order + 2):
        consulted = _consulted(model.trie, visits, backoffs, workspace)
        visits = _arrivals(model.trie, consulted, probabilities, gains, workspace)
    return workspace.tabulate(count, np.float64, lambda block: np.maximum(visits[block], 0))


def _longest_first(trie: Trie, highest: int, lowest: int = 1) -> Iterator[slice]:
    """The nodes of these orders, in blocks."""
    for level in map(trie.level, range(highest, lowest - 1, -1)):
        yield from released_slices(level.start, level.stop)


def _consulted(trie: Trie, visits: Array, backoffs: Array, workspace: Workspace) -> Array:
    """The weight with which each history's n-grams give the next word: in full where it is the longest
    history that matches, and times the backoff weights where a longer one does."""
    consulted = workspace.copy(visits)
    for block in _longest_first(trie, trie.order - 1):
        np.add.at(consulted, trie.suffixes[block], consulted[block] * backoffs[block] - visits[block])
    return consulted


def _arrivals(
    trie: Trie, consulted: Array, probabilities: Array, gains: Array, workspace: Workspace
) -> Array:
    """The visits one word later. An n-gram gets its own probability, and the gains of the longer n-grams
    that end in it, since those give its word more than backoff would."""
    count = trie.history_count
    arrivals = workspace.zeros(count, np.float64)  # until a node's turn comes, only those gains
    for block in _longest_first(trie, trie.order):
        weights = consulted.take(trie.contexts[block])
        gained = weights * gains[block]
        if block.start < count:
            gained += arrivals[block]
            arrivals[block] += weights * probabilities[block]
        np.add.at(arrivals, trie.suffixes[block], gained)
    arrivals[ROOT], arrivals[unigram(BEGIN)] = 1, arrivals[unigram(END)]  # each end starts a new sentence
    for block in released_slices(0, count):
        arrivals[block] *= trie.words[block] != END
    return arrivals


def _usefulness(trie: Trie, losses: Array, history_probabilities: Array) -> Array:
    """Each n-gram's loss times the probability of its history, or that of a longer n-gram that needs it."""

    def weighted(block: slice) -> Array:
        return losses[block] * history_probabilities.take(trie.contexts[block], mode="clip").astype(
            np.float32
        )

    values = Workspace().tabulate(len(trie), np.float32, weighted)
    values[: trie.bounds[2]] = np.inf
    for block in _longest_first(trie, trie.order, 3):
        for needed in (trie.contexts, trie.suffixes):
            np.maximum.at(values, needed[block], values[block].copy())  # a view would get all of it copied
    return values


def _keep_greatest(keep: Array, values: Array, count: int) -> None:
    """Narrow a mask to exactly `count` values. Of equal ones the earlier win, so shorter n-grams do.

    Floats that are not negative sort as their bits do, so the least that stays is found by radix selection.
    """

    def bits(block: slice) -> Array:
        return np.where(keep[block], np.abs(values[block]).view(np.int32), -1)

    least = 0  # its leading digits; `count` becomes how many values that start with them may stay
    for shift in (_DIGIT_BITS, 0):
        tally = np.zeros(1 << _DIGIT_BITS, np.int64)
        for block in released_slices(0, len(values)):
            digits = bits(block) >> shift
            tally += np.bincount(digits[digits >> _DIGIT_BITS == least] % len(tally), minlength=len(tally))
        digit = len(tally) - 1 - int(np.cumsum(tally[::-1]).searchsorted(count))
        least, count = least << _DIGIT_BITS | digit, count - int(tally[digit + 1 :].sum())
    for block in released_slices(0, len(values)):
        ranks = bits(block)
        ties = np.flatnonzero(ranks == least)[:count]
        keep[block] = ranks > least
        keep[block.start + ties], count = True, count - len(ties)
