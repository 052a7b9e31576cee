"""A weighted network of words, held in arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from fstlm.base.arrays import Array, group_rows, offsets_of, ranges, sort_order
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.semiring import merge_rows

if TYPE_CHECKING:
    import pynini

    from fstlm.wfst.openfst.binary import Machine
    from fstlm.wfst.openfst.characters import TokenType
    from fstlm.wfst.openfst.labels import Side
    from fstlm.wfst.openfst.spelling import Spelled

EPSILON = 0


@dataclass(frozen=True, eq=False)
class Network:
    """An automaton whose costs are -ln p. A sentence's probability is the sum over its paths.

    Arcs are sorted by source, then by word. A word is an id in the vocabulary, or EPSILON; an arc that
    carries `<unk>` is a wildcard, which stands for any one word. No arc carries a sentence marker.
    With `outputs` the network is a transducer: each arc also writes one of `output_names`, or 0 for nothing.
    """

    vocabulary: Vocabulary
    start: int
    sources: Array  # int32
    targets: Array  # int32
    words: Array  # int32
    costs: Array  # float64
    final_costs: Array  # float64 for each state; infinite where the state is not final
    outputs: Array | None = None  # int32
    output_names: tuple[str, ...] = ()
    name: str = field(default="<network>", kw_only=True)  # for messages
    # An acceptor may know how to make itself with outputs. A changed copy does not inherit that.
    _make_transducer: "Callable[[], Network | None] | None" = field(default=None, init=False)

    @classmethod
    def from_arcs(
        cls,
        vocabulary: Vocabulary,
        start: int,
        sources: Array,
        targets: Array,
        words: Array,
        costs: Array,
        final_costs: Array,
        outputs: Array | None = None,
        output_names: tuple[str, ...] = (),
        *,
        name: str = "<network>",
    ) -> "Network":
        """From arcs in any order. Arcs of infinite cost are left out."""
        possible = np.flatnonzero(costs < np.inf)
        order = possible.take(sort_order(sources.take(possible), words.take(possible)))
        return cls(
            vocabulary,
            int(start),
            sources.take(order).astype(np.int32, copy=False),
            targets.take(order).astype(np.int32, copy=False),
            words.take(order).astype(np.int32, copy=False),
            costs.take(order).astype(np.float64, copy=False),
            np.asarray(final_costs, np.float64),
            None if outputs is None else outputs.take(order).astype(np.int32, copy=False),
            output_names,
            name=name,
        )

    def with_transducer(self, make: "Callable[[], Network | None]") -> Self:
        """The same acceptor, whose `transducer` comes from `make` when it is first needed."""
        copy = replace(self)
        object.__setattr__(copy, "_make_transducer", make)
        return copy

    @property
    def transducer(self) -> "Network":
        """The same sentences and probabilities with all the tags and slots that are known of them."""
        return self._made_transducer or self

    @cached_property
    def _made_transducer(self) -> "Network | None":
        return self._make_transducer() if self._make_transducer else None

    @staticmethod
    def of_spelled(spelled: "Spelled") -> "Network":
        """What a reader has found, as the type that says what its epsilons are."""
        types = {"plain": Network, "disambiguating": DisambiguatedNetwork, "backoff": BackoffNetwork}
        machine = spelled.machine
        return types[spelled.epsilons](
            spelled.vocabulary,
            machine.start,
            machine.sources,
            machine.targets,
            machine.inputs,
            machine.costs,
            machine.final_costs,
            machine.outputs if spelled.output_names else None,
            spelled.output_names,
            name=spelled.name,
        )

    @staticmethod
    def from_fst(
        fst: "pynini.Fst", *, side: "Side | None" = None, token_type: "TokenType | None" = None
    ) -> "Network":
        """The network of a pynini FST, whose weights are taken as -ln p.

        Args:
            fst: With symbol tables its symbols are the words. Without, it spells words that spaces separate.
            side: The side of a transducer to read, "input" or "output".
            token_type: "byte" or "utf8", where the labels are characters and do not show which.

        Example:
            >>> import pynini
            >>> Network.from_fst(pynini.union("lights on", "lights off")).vocabulary.words[3:]
            ['lights', 'off', 'on']
        """
        from fstlm.wfst.openfst import binary, labels

        how = labels.Interpretation("<fst>", side=side, token_type=token_type)
        return Network.of_spelled(how.of_numbers(binary.from_pynini(fst)))

    def to_fst(self, arc_type: str = "standard") -> "pynini.Fst":
        """A pynini FST with the words as its symbol tables, and `standard`, `log` or `log64` weights."""
        from fstlm.wfst.openfst import binary, labels
        from fstlm.wfst.openfst.ngram_topology import unlike_a_model

        table = labels.own_table(self.vocabulary.words)
        outputs = table if self.outputs is None else labels.output_table(self.output_names)
        machine = self.machine if isinstance(self, BackoffNetwork) else unlike_a_model(self.machine)
        return binary.to_pynini(replace(machine, input_symbols=table, output_symbols=outputs), arc_type)

    @property
    def machine(self) -> "Machine":
        """The same arrays as OpenFst has them, with word ids for labels."""
        from fstlm.wfst.openfst.binary import Machine

        start = self.start if self.state_count else -1
        outputs = self.words if self.outputs is None else self.outputs
        return Machine(start, self.sources, self.targets, self.words, outputs, self.costs, self.final_costs)

    def __repr__(self) -> str:
        return f"<Network with {self.state_count:,} states and {self.arc_count:,} arcs>"

    @property
    def state_count(self) -> int:
        return len(self.final_costs)

    @property
    def arc_count(self) -> int:
        return len(self.sources)

    @cached_property
    def offsets(self) -> Array:
        """Where each state's arcs start, and where the last state's stop."""
        return offsets_of(np.bincount(self.sources, minlength=self.state_count))

    def leaving(self, states: Array) -> tuple[Array, Array]:
        """Every arc that leaves one of these states, as (position in `states`, arc)."""
        starts = self.offsets.take(states)
        sizes = self.offsets.take(states + 1) - starts
        return np.repeat(np.arange(len(states)), sizes), ranges(starts, sizes)

    @property
    def symbols(self) -> Array:
        """For each arc a number that stands for its word and its output together."""
        return self.words if self.outputs is None else group_rows(self.words, self.outputs)[1]

    def with_arcs(self, kept: Array) -> "Network":
        """The same states with only some of the arcs, given as a mask or by their positions."""
        return replace(
            self,
            sources=self.sources[kept],
            targets=self.targets[kept],
            words=self.words[kept],
            costs=self.costs[kept],
            outputs=None if self.outputs is None else self.outputs[kept],
        )

    def rewired(
        self, start: int, sources: Array, targets: Array, labels_from: Array, costs: Array, final_costs: Array
    ) -> "Network":
        """New states and arcs, in any order. Arc k reads and writes what the old arc `labels_from[k]` does.

        Arcs that differ only in cost become one, with the sum of their probabilities.
        """
        outputs = [] if self.outputs is None else [self.outputs.take(labels_from)]
        costs, *columns = merge_rows(costs, sources, self.words.take(labels_from), targets, *outputs)
        sources, words, targets, *outputs = (column.astype(np.int32, copy=False) for column in columns)
        return Network(
            self.vocabulary,
            int(start),
            sources,
            targets,
            words,
            costs,
            final_costs,
            outputs[0] if outputs else None,
            self.output_names,
            name=self.name,
        )


@dataclass(frozen=True, eq=False, repr=False)
class DisambiguatedNetwork(Network):
    """Its epsilons keep paths apart, as backoff arcs do: it is written as it is, and they read #0."""

    @classmethod
    def of(cls, network: Network) -> Self:
        return cls(**{one.name: getattr(network, one.name) for one in fields(network) if one.init})


@dataclass(frozen=True, eq=False, repr=False)
class BackoffNetwork(DisambiguatedNetwork):
    """An n-gram model: each epsilon is a failure arc, and `<unk>` is the unknown word and no wildcard.

    A reader decides this once, by `ngram_topology.is_model`. All other code asks the type.
    """
