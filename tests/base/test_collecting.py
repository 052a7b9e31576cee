import gc

import pytest

from fstlm.base.collecting import uncollected


@pytest.mark.parametrize("was_collecting", [True, False])
def test_the_collector_is_left_as_it_was_even_after_an_error(was_collecting):
    (gc.enable if was_collecting else gc.disable)()
    frozen = gc.get_freeze_count()
    try:
        with pytest.raises(KeyError), uncollected():
            assert not gc.isenabled()
            raise KeyError
        assert (gc.isenabled(), gc.get_freeze_count()) == (was_collecting, frozen)
    finally:
        gc.enable()
