"""The constants of the CTC search, and what chose them."""

from typing import NamedTuple


class SearchSettings(NamedTuple):
    free_byte_cost: float = 3.0
    wider_passes: int = 2
    widening: float = 3.0
    safe_gap: float = 1.0
    free_words: bool = True


SEARCH = SearchSettings()
