import numpy as np
import pytest

from fstlm.base.arrays import offsets_of
from fstlm.wfst.generating.walks import alias_tables


@pytest.mark.parametrize("spread", [0, 1e-9, 1, 30])
def test_alias_tables_give_each_entry_its_probability(spread):
    rng = np.random.default_rng(0)
    sizes = np.append(rng.integers(1, 9, 300), 20_000)
    runs = np.arange(len(sizes)).repeat(sizes)
    costs = spread * rng.integers(0, 4, len(runs)) + 1000.0
    shares, aliases = alias_tables(costs, offsets_of(sizes))
    weights = np.exp(1000 - costs)
    drawn = (shares + np.bincount(aliases, 1 - shares, len(runs))) / sizes[runs]
    assert drawn == pytest.approx(weights / np.bincount(runs, weights)[runs], abs=1e-9)
    assert (runs[aliases] == runs).all() and ((shares >= 0) & (shares <= 1)).all()
