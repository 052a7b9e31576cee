"""Random sentences from a backoff model, with exactly the model's probabilities."""

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, changes, offsets_of
from fstlm.base.errors import FstlmError
from fstlm.ngram.backoff import NEVER, BackoffNgrams
from fstlm.ngram.masses import Masses, power10
from fstlm.ngram.trie import Trie, unigram
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END
from fstlm.wfst.generating.walks import alias_tables

_BACK_OFF = -1
_NEGLIGIBLE = 1e-6  # a smaller backoff mass may be rounding alone, with no word behind it


def _choices(trie: Trie) -> tuple[Array, Array]:
    """Each history's slots, as offsets and contents: _BACK_OFF, and then the nodes of its n-grams."""
    offsets = offsets_of(np.bincount(trie.contexts[1:], minlength=trie.history_count) + 1)
    nodes = np.full(offsets[-1], _BACK_OFF, np.int32)
    is_ngram = np.ones(len(nodes), bool)
    is_ngram[offsets[:-1]] = False
    nodes[is_ngram] = np.arange(1, len(trie))
    return offsets, nodes


class Sampler:
    """Each history has an alias table (Walker's method) over its n-grams and its failure arc."""

    def __init__(self, model: BackoffNgrams) -> None:
        if model.ngram_log10_probs[unigram(END)] <= NEVER:
            raise FstlmError("the model never ends a sentence", remedy="train it with sentence markers")
        self.model = model
        self.offsets, nodes = _choices(model.trie)
        masses = Masses.of(model)
        left = np.where(masses.left > _NEGLIGIBLE * masses.sums, masses.left, power10(np.array(NEVER)))
        costs = model.ngram_log10_probs.take(nodes) * -np.log(10)
        costs[self.offsets[:-1]] = -np.log(left)
        # A draw picks a slot evenly, and takes the slot's own choice with its share, or else its alias.
        shares, aliases = alias_tables(costs, self.offsets)
        self.shares, self.choices = shares.astype(np.float32), np.column_stack([nodes, nodes.take(aliases)])

    def sample(self, count: int, rng: np.random.Generator) -> Corpus:
        """All the sentences advance together, a word at a time."""
        model = self.model
        walkers, states = np.arange(count), np.full(count, model.start)
        lengths = np.zeros(count, np.int64)
        steps: list[tuple[Array, Array]] = []
        while len(walkers):
            if len(steps) > limits.PATH_WORDS:
                raise FstlmError(f"the model's sentences go on for over {limits.PATH_WORDS:,} words")
            nodes = self._draw(states, rng)
            words = model.trie.words[nodes]
            steps.append((walkers, words))
            lengths[walkers] = len(steps)
            walkers, states = walkers[words != END], model.state_after(nodes[words != END])
        starts = offsets_of(lengths)
        tokens = np.empty(starts[-1], np.int32)
        for step, (walkers, words) in enumerate(steps):
            tokens[starts.take(walkers) + step] = words
        return Corpus(model.vocabulary, tokens)

    def _draw(self, states: Array, rng: np.random.Generator) -> Array:
        """One n-gram for each state. A failure arc draws from the suffix, by rejection, until it has a word
        that its own state has no arc for."""
        trie, firsts = self.model.trie, self.offsets.take(states)
        draws = rng.random(len(states)) * (self.offsets.take(states + 1) - firsts)
        slots = draws.astype(np.int64)
        is_alias = draws - slots >= self.shares.take(slots + firsts)
        nodes = self.choices.take(2 * (slots + firsts) + is_alias)
        pending, tries = np.flatnonzero(nodes == _BACK_OFF), 1
        while len(pending):
            rows = pending.repeat(tries)
            offered = self._draw(trie.suffixes.take(states.take(rows)), rng)
            accepted = np.flatnonzero(trie.find(states.take(rows), trie.words[offered]) < 0)
            accepted = accepted[changes(rows.take(accepted))]
            nodes[rows.take(accepted)] = offered.take(accepted)
            # The few that are left get many tries at once, since a round costs the same for one or a hundred.
            pending = pending[nodes.take(pending) == _BACK_OFF]
            tries = min(2 * tries, 1 + 4096 // (len(pending) + 1))
        return nodes
