"""Files with true checksums, whose class, state or rescoring fields were written wrongly."""

import copy
from pathlib import Path

import numpy as np
import pytest

import fstlm
from fstlm.text import store

STORED = Path(__file__).parents[2] / "verbs" / "stored"


def last_is(value):
    return lambda array: np.append(array[:-1], np.array(value, array.dtype))


@pytest.mark.parametrize(
    ("name", "route", "change"),
    [
        ("class-model", ("classes", "tokens", 0), lambda _: 3),
        ("class-model", ("classes", "networks", 0, "start"), lambda _: 2**40),
        ("class-model", ("classes", "networks", 0, "targets"), last_is(10**6)),
        ("class-model", ("classes", "networks", 0, "costs"), last_is(np.nan)),
        ("class-model", ("classes", "networks", 0, "final_costs"), lambda costs: costs + np.inf),
        ("class-model", ("classes", "networks", 0, "vocabulary", "codes"), last_is(255)),
        ("state-model", ("blends", 0, 1, 0, 0), lambda _: "turns of nobody"),
        ("state-model", ("blends", 0, 1, 1), lambda weights: weights[1:]),
        ("state-model", ("blends", 0, 1, 2, 0), lambda _: -1),
        ("rescorer", ("weights",), lambda weights: weights | {"lm7": 1}),
        ("rescorer", ("scale",), lambda _: 0),
        ("rescorer", ("evidence",), lambda _: None),
        ("rescorer", ("evidence", "weights"), lambda weights: weights[:-1]),
        ("rescorer", ("confusions", "said"), last_is(10**6)),
        ("rescorer", ("confusions", "heard"), last_is(10**6)),
        ("rescorer", ("confusions", "odds"), last_is(-1)),
    ],
)
def test_it_is_refused_when_it_is_loaded(tmp_path, name, route, change):
    record = held = copy.deepcopy(store.read_record(STORED / f"1-{name}.fstlm"))
    for key in route[:-1]:
        held = held[key]
    held[route[-1]] = change(held[route[-1]])
    store.write_record(record, tmp_path / "wrong.fstlm")
    with pytest.raises(fstlm.FstlmError, match="damaged"):
        fstlm.load(tmp_path / "wrong.fstlm")
