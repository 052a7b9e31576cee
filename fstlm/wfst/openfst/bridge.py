"""Networks in and out of pynini's algorithms. Labels are bare word ids, so the caller keeps the vocabulary.

`Network.to_fst` and `Network.from_fst` are for users' FSTs, whose labels come with symbols or are characters.
"""

from typing import TYPE_CHECKING

import numpy as np

from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import Network
from fstlm.wfst.openfst import binary

if TYPE_CHECKING:
    import pynini


def to_fst(network: Network, arc_type: str = "log64") -> "pynini.Fst":
    """The same states and arcs, sorted by input label, with `standard`, `log` or `log64` weights."""
    return binary.to_pynini(network.machine, arc_type)


def from_fst(fst: "pynini.Fst", vocabulary: Vocabulary, output_names: tuple[str, ...] = ()) -> Network:
    """Output labels are kept only if they have names. An empty FST becomes one state that is not final."""
    machine = binary.from_pynini(fst)
    return Network.from_arcs(
        vocabulary,
        max(machine.start, 0),
        machine.sources,
        machine.targets,
        machine.inputs,
        machine.costs,
        machine.final_costs if machine.start >= 0 else np.full(max(len(machine.final_costs), 1), np.inf),
        machine.outputs if output_names else None,
        output_names,
    )
