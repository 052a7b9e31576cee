"""CMU Sphinx's finite-state grammars."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from fstlm.base import limits, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Strings
from fstlm.wfst.formats.fields import Fields, Keywords, printed, symbols_of
from fstlm.wfst.formats.unknown import without_unknown
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.openfst.binary import Machine
from fstlm.wfst.openfst.spelling import only_final, spell

_KEYWORDS = {
    "FSG_BEGIN": (),
    "NUM_STATES": ("N",),
    "START_STATE": ("S",),
    "FINAL_STATE": ("F",),
    "FSG_END": (),
}
_GREATEST_COST = 85.0  # Sphinx reads 32-bit floats, and refuses a probability of 0
_REWEIGHTING_ROUNDS = 50


def read(path: FilePath, reading: Reading, words: FilePath | None = None) -> Network:
    """Probabilities are taken as they are, so the network need not be stochastic."""
    name = files.name_of(path)
    fields = Fields(reading.text(path), name)
    lines = np.flatnonzero(fields.counts)
    lines = lines[fields.codes.take(fields.column(lines, 0).starts) != ord("#")]
    keywords = fields.column(lines, 0)
    found_keywords = Keywords(keywords, ["TRANSITION", "T", *_KEYWORDS, *chain(*_KEYWORDS.values())])
    is_arc = found_keywords.among("TRANSITION", "T")
    header = {keyword: found_keywords.among(keyword, *short) for keyword, short in _KEYWORDS.items()}
    # Sphinx skips whatever stands before FSG_BEGIN and after FSG_END.
    inside = np.cumsum(header["FSG_BEGIN"]) > np.cumsum(header["FSG_END"])
    for keyword, found in header.items():
        if not found.any():
            remedy = "the file is cut short" if keyword == "FSG_END" else ""
            raise FstlmError(f"the FSG has no {keyword} line", Place(name), remedy)
        fields.refuse(keywords, np.cumsum(found) > 1, "{} appears twice")
    known = np.logical_or.reduce([is_arc, *header.values()])
    fields.refuse(keywords, inside & ~known, "{} is not an FSG keyword", "expected TRANSITION")

    def declared(keyword: str, what: str, below: int) -> int:
        return int(fields.integers(fields.column(lines[header[keyword]], 1), what, below)[0])

    state_count = declared("NUM_STATES", "a number of states", limits.ARCS)
    start, final = (declared(keyword, "a state", state_count) for keyword in ("START_STATE", "FINAL_STATE"))
    arcs = lines[is_arc & inside]
    counts, symbols = fields.counts.take(arcs), fields.column(arcs, 4)
    has_comment = fields.codes.take(fields.column(arcs, 5).starts) == ord("#")
    wrong = (counts < 4) | ((counts > 5) & ~has_comment)
    fields.refuse(
        fields.column(arcs, 0), wrong, "expected TRANSITION FROM TO PROBABILITY and at most one word"
    )
    sources, targets = (fields.integers(fields.column(arcs, at), "a state", state_count) for at in (1, 2))
    probabilities = fields.numbers(fields.column(arcs, 3))
    fields.refuse(
        fields.column(arcs, 3), (probabilities < 0) | np.isinf(probabilities), "{} is not a probability"
    )
    with np.errstate(divide="ignore"):
        costs = -np.log(probabilities)
    phrases, labels = symbols_of(symbols)
    machine = Machine(start, sources, targets, labels, labels, costs, only_final(state_count, final))
    return Network.of_spelled(spell(machine, phrases, reading, name))


def write(network: Network, path: FilePath, words: FilePath | None = None) -> None:
    """Wildcards are left out, since one word that is not in the dictionary keeps an FSG from loading."""
    files.write(path, _lines(*_with_one_end(without_unknown(network, path, "an FSG"))))


def _with_one_end(network: Network) -> tuple[Network, int]:
    """The same weights with one final state, whose final cost is 0, and that state."""
    finals = np.flatnonzero(network.final_costs < np.inf)
    if len(finals) == 1 and network.final_costs[finals[0]] == 0:
        return network, int(finals[0])
    end = network.state_count
    ended = Network.from_arcs(
        network.vocabulary,
        network.start,
        np.concatenate([network.sources, finals]),
        np.concatenate([network.targets, np.full(len(finals), end)]),
        np.concatenate([network.words, np.full(len(finals), EPSILON)]),
        np.concatenate([network.costs, network.final_costs.take(finals)]),
        only_final(end + 1, end),
        name=network.name,
    )
    return ended, end


def _lines(network: Network, end: int) -> Iterator[str | memoryview]:
    yield f"FSG_BEGIN fstlm\nNUM_STATES {network.state_count}\n"
    yield f"START_STATE {network.start}\nFINAL_STATE {end}\n"
    probabilities = np.exp(-np.clip(_nonnegative_costs(network), 0, _GREATEST_COST))
    symbols = Strings.of(["", *(" " + word for word in network.vocabulary.words[1:])])
    yield from printed(
        *("TRANSITION ", network.sources, " ", network.targets, " ", probabilities),
        *((symbols, network.words), "\n"),
    )
    yield "FSG_END\n"


def _nonnegative_costs(network: Network) -> Array:
    """Move weights above 1, as of backoff, onto the arcs before them. Paths keep their ratios.

    This is Johnson's reweighting, with potentials from rounds of Bellman-Ford.
    """
    potentials = np.zeros(network.state_count)
    for _ in range(_REWEIGHTING_ROUNDS):
        through = network.costs + potentials.take(network.targets)
        costs = through - potentials.take(network.sources)
        negative = np.flatnonzero(costs < -1e-9)
        if not len(negative):
            return costs
        np.minimum.at(potentials, network.sources.take(negative), through.take(negative))
    progress.note(f"{network.name}: a loop has a weight above 1, so the FSG's weights above 1 are cut to 1")
    return network.costs
