"""Random walks through a stochastic network, a batch of walkers at a time.

Each step is one draw from an alias table (Walker 1977), however many arcs the state has. Pynini's `randgen`
builds an FST of the paths that it draws, and is tens of times slower on millions of sentences.
"""

from dataclasses import dataclass

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, offsets_of, sort_order
from fstlm.base.errors import FstlmError, Place
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END
from fstlm.wfst.matching.derivations import Derivations
from fstlm.wfst.network import EPSILON, Network

_STOP = -1  # in place of an arc, where a walk ends
_SLOT = 1 << 32  # the probability that one slot of an alias table holds, as a whole number


@dataclass(frozen=True, eq=False)
class Walker:
    """An alias table for each state. Slot s offers choice 2s below its cutoff, and choice 2s + 1 above."""

    network: Network
    cutoffs: Array  # for each slot: its number, plus the share of its first choice
    arcs: Array  # for each choice: the arc, or _STOP
    words: Array  # its word, or END
    firsts: Array  # the first slot of the state that it leads to
    widths: Array  # and that state's number of slots. One more choice, the last, leads to the start.

    @classmethod
    def of(cls, network: Network) -> "Walker":
        """The network is trim. Each state's costs are taken relative to one another."""
        finals = np.flatnonzero(network.final_costs < np.inf)
        states = np.concatenate([network.sources, finals])
        order = sort_order(states)
        costs = np.concatenate([network.costs, network.final_costs.take(finals)]).take(order)
        offsets = offsets_of(np.bincount(states, minlength=network.state_count))
        shares, aliases = alias_tables(costs, offsets)
        own = np.where(order < network.arc_count, order, _STOP)
        arcs = np.append(np.column_stack([own, own.take(aliases)]), _STOP)
        targets = np.append(network.targets, network.start).take(arcs)
        # A shade narrower, so that rounding never lands a walker in the next state's slots.
        widths = np.diff(offsets) - 2 * np.spacing(offsets[1:].astype(float))
        words = np.append(network.words, END).astype(np.int32).take(arcs)
        firsts = offsets.take(targets).astype(float)
        return cls(network, np.arange(len(own)) + shares, arcs, words, firsts, widths.take(targets))

    def sentences(self, count: int, rng: np.random.Generator) -> Corpus:
        """`count` independent draws."""
        return self._spoken(self._walk(count, rng, self.words))

    def derivations(self, count: int, rng: np.random.Generator) -> Derivations:
        """The same walks as `sentences` takes, with what they wrote."""
        choices = self._walk(count, rng, np.arange(len(self.arcs)))
        words, arcs = self.words.take(choices), self.arcs.take(choices)
        outputs = np.zeros(len(arcs), np.int32)
        if self.network.outputs is not None:
            outputs[arcs != _STOP] = self.network.outputs.take(arcs[arcs != _STOP])
        return Derivations.of_paths(self._spoken(words), words, outputs, self.network.output_names)

    def _spoken(self, words: Array) -> Corpus:
        return Corpus(self.network.vocabulary, words if words.all() else words[words != EPSILON])

    def _walk(self, count: int, rng: np.random.Generator, labels: Array) -> Array:
        """The label of every choice that is made, walk by walk."""
        goes_on = self.words != END
        lengths = np.zeros(count, np.int64)
        walkers, choices = np.arange(count), np.full(count, len(labels) - 1)
        steps: list[tuple[Array, Array]] = []
        # Every index is in range, and "wrap" is the mode that checks it most cheaply.
        while len(walkers):
            if len(steps) > limits.PATH_WORDS + self.network.state_count:
                cause = f"a sentence goes on for over {limits.PATH_WORDS:,} words"
                raise FstlmError(
                    cause, Place(self.network.name), "a loop is hardly ever left; add --max-words"
                )
            # The whole part of a draw picks one of the state's slots, and the rest one of its two choices.
            draws = rng.random(len(walkers))
            draws *= self.widths.take(choices, mode="wrap")
            draws += self.firsts.take(choices, mode="wrap")
            choices = draws.astype(np.intp)
            is_alias = draws >= self.cutoffs.take(choices, mode="wrap")
            choices += choices
            choices += is_alias
            going = goes_on.take(choices, mode="wrap")
            if not going.all():
                lengths[walkers.take(np.flatnonzero(~going))] = len(steps)
                left = np.flatnonzero(going)
                walkers, choices = walkers.take(left, mode="wrap"), choices.take(left, mode="wrap")
            steps.append((walkers, labels.take(choices, mode="wrap")))
        starts = offsets_of(lengths + 1)
        walks = np.full(starts[-1], labels[-1])
        for step, (walkers, chosen) in enumerate(steps):
            walks[step:][starts.take(walkers, mode="wrap")] = chosen
        return walks


def alias_tables(costs: Array, offsets: Array) -> tuple[Array, Array]:
    """Walker's alias table for each run of costs: the share that each entry keeps, and who gets the rest.

    Light entries are topped up in order from heavy ones, so two running sums tell who meets whom. In whole
    numbers both sums reach the end of a run together, and one pass serves all the runs.
    """
    starts, sizes = offsets[:-1], np.diff(offsets)
    weights = np.exp(np.minimum.reduceat(costs, starts).repeat(sizes) - costs)
    weights *= (sizes * _SLOT / np.add.reduceat(weights, starts)).repeat(sizes)
    excess = weights.astype(np.int64) - _SLOT
    excess[starts] -= np.add.reduceat(excess, starts)
    light, heavy = np.flatnonzero(excess < 0), np.flatnonzero(excess >= 0)
    needed, spared = offsets_of(-excess.take(light)), np.cumsum(excess.take(heavy))
    aliases = np.empty(len(costs), np.int64)
    aliases[light] = heavy.take(np.searchsorted(spared, needed[:-1], "right"))
    # A heavy entry that gave more than it could spare is topped up by the next one.
    excess[heavy] = spared - needed.take(np.searchsorted(needed, spared))
    aliases[heavy] = np.where(excess.take(heavy) < 0, np.roll(heavy, -1), heavy)
    return 1 + excess / _SLOT, aliases
