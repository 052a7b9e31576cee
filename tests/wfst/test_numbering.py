import itertools

import numpy as np
import pytest

from fstlm.base.arrays import offsets_of
from fstlm.wfst import numbering
from fstlm.wfst.operations.optimize import optimize
from tests.wfst.reference import spoken_network
from tests.wfst.test_properties import assert_same_probabilities


@pytest.fixture(params=["as they are", "all alike"])
def hashes(request, monkeypatch):
    if request.param == "all alike":
        monkeypatch.setattr(numbering, "hash_rows", lambda *columns: np.zeros(len(columns[0]), np.uint64))


def assert_one_number_each(known, things, numbers, new):
    assert numbers[new].tolist() == list(range(len(known), len(known) + len(new)))
    assert [known.setdefault(thing, number) for thing, number in zip(things, numbers)] == numbers.tolist()
    assert sorted(known.values()) == list(range(len(known)))


def test_pairs_share_a_number_only_if_equal(hashes):
    rng, pairs, known = np.random.default_rng(0), numbering.PairNumbering(), {}
    for count in (0, 5, 300, 1500):
        lefts, rights = rng.integers(12, size=count), rng.integers(-6, 6, count) << 60
        assert_one_number_each(known, zip(lefts, rights), *pairs.number(lefts, rights))
    assert [known[tuple(pair)] for pair in pairs.pairs.T] == list(range(len(known)))


def test_sequences_share_a_number_only_if_equal(hashes):
    rng, sequences, known = np.random.default_rng(0), numbering.SequenceNumbering(2), {}
    for count in (0, 5, 100, 100):
        offsets = offsets_of(rng.integers(1, 4, count))
        rows = rng.integers(2, size=(offsets[-1], 2))
        things = [rows[start:stop].tobytes() for start, stop in itertools.pairwise(offsets)]
        assert_one_number_each(known, things, *sequences.number(offsets, *rows.T))


@pytest.mark.parametrize("seed", range(3))
def test_no_states_are_merged_because_their_hashes_agree(hashes, seed):
    network = spoken_network(seed, loops=False)
    assert_same_probabilities(optimize(network), network)
