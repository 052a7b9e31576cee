import random

import numpy as np
import pynini
import pytest
import pywrapfst

from fstlm import FstlmError, Network
from fstlm.wfst.openfst import binary
from fstlm.wfst.openfst.bridge import from_fst, to_fst
from tests.wfst.samples import probabilities, random_network


@pytest.mark.parametrize("arc_type", ["standard", "log", "log64"])
def test_pynini_sees_the_same_arcs_and_gives_them_back(arc_type):
    network = random_network(1)
    fst = to_fst(network, arc_type)
    assert fst.verify()
    assert (fst.arc_type(), fst.start()) == (arc_type, network.start)
    arcs = [(state, arc.nextstate, arc.ilabel) for state in fst.states() for arc in fst.arcs(state)]
    assert arcs == list(zip(network.sources, network.targets, network.words))
    assert probabilities(from_fst(fst, network.vocabulary)) == pytest.approx(probabilities(network))


def test_an_empty_fst_has_no_sentence():
    assert probabilities(from_fst(pynini.Fst(), random_network(0).vocabulary)) == {}


def test_symbol_tables_carry_the_words():
    network = random_network(2)
    assert probabilities(Network.from_fst(network.to_fst("log64"))) == pytest.approx(probabilities(network))
    with pytest.raises(FstlmError, match="no symbol table"):
        Network.from_fst(pynini.accep("[1][2]"))


def test_many_states_with_zero_costs_survive():
    size = 40_000
    states, zeros = np.arange(size), np.zeros(size)
    machine = binary.Machine(0, states, states[::-1], states % 2, states % 2, zeros, zeros)
    data = b"".join(binary.encode(machine, "standard"))
    assert pynini.Fst.read_from_string(data).verify()
    assert np.array_equal(binary.decode(data, "f").targets, machine.targets)


@pytest.mark.parametrize("fst_type", ["vector", "const"])
def test_damage_is_refused_or_harmless(fst_type):
    data = pywrapfst.convert(random_network(3).to_fst(), fst_type).write_to_string()
    for size in range(len(data)):
        with pytest.raises(FstlmError):
            binary.decode(data[:size], "f")
    rng, refused = random.Random(0), 0
    for _ in range(1000):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] = rng.choice([0, 1, 127, 255])
        try:
            machine = binary.decode(bytes(damaged), "f")
        except FstlmError:
            refused += 1
        else:
            assert 0 <= machine.targets.min() <= machine.targets.max() < len(machine.final_costs)
    assert refused > 100
