"""Networks to and from pynini, by way of OpenFst's binary form. Labels are word ids."""

from typing import TYPE_CHECKING

import numpy as np

from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst import binary
from fstlm.wfst.network import Network

if TYPE_CHECKING:
    import pynini


def to_fst(network: Network, arc_type: str = "log64") -> "pynini.Fst":
    """The same states and arcs, sorted by input label, with `standard`, `log` or `log64` weights."""
    import pynini

    machine = binary.Machine(
        network.start if network.state_count else -1,
        network.sources,
        network.targets,
        network.words,
        network.words if network.outputs is None else network.outputs,
        network.costs,
        network.final_costs,
    )
    return pynini.Fst.read_from_string(b"".join(binary.encode(machine, arc_type)))


def from_fst(fst: "pynini.Fst", vocabulary: Vocabulary, output_names: tuple[str, ...] = ()) -> Network:
    """Output labels are kept only if they have names. An empty FST becomes one state that is not final."""
    import pywrapfst

    machine = binary.decode(pywrapfst.convert(fst, "const").write_to_string(), "<fst>")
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
