"""How many lines to keep, from the perplexity that each amount gives."""

from collections.abc import Callable

from fstlm.ngram.selection.settings import SETTINGS

_NO_GAIN = 1e-4  # a smaller share of the perplexity


def search_amount(perplexity: Callable[[int], float], start: int, most: int) -> tuple[int, dict[int, float]]:
    """The fewest lines that bring most of the gain over keeping none, and every perplexity that was measured.

    If no amount up to `most` gains anything, the answer is `start`.
    """
    curve = _around_the_minimum(perplexity, start, most)
    target = curve[0] - SETTINGS.enough_gain * (curve[0] - min(curve.values()))
    amount = _fewest_reaching(target, perplexity, curve) if target < curve[0] * (1 - _NO_GAIN) else start
    return amount, dict(sorted(curve.items()))


def _around_the_minimum(perplexity: Callable[[int], float], start: int, most: int) -> dict[int, float]:
    """Double `start`, and then halve it, until two steps in a row bring no new low."""
    curve = {amount: perplexity(amount) for amount in (0, start)}
    for ratio in (2, 0.5):
        amount, misses = start, 0
        while misses < 2 and (amount := min(int(amount * ratio), most)) not in curve:
            lowest = min(value for kept, value in curve.items() if kept)
            curve[amount] = perplexity(amount)
            misses = misses + 1 if curve[amount] >= lowest else 0
    return curve


def _fewest_reaching(target: float, perplexity: Callable[[int], float], curve: dict[int, float]) -> int:
    """Bisect between the amounts in `curve`, which gains each new measurement."""
    while True:
        enough = min(amount for amount, value in curve.items() if value <= target)
        too_few = max(amount for amount in curve if amount < enough)
        if enough <= too_few * SETTINGS.amount_precision + 1:
            return enough
        middle = (too_few + enough) // 2
        curve[middle] = perplexity(middle)
