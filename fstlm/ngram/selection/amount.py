"""How many lines to keep, from the perplexity that each amount gives."""

from collections.abc import Callable

_ENOUGH = 0.8  # of the greatest gain; the rest comes from lines such as "yes", which every domain has
_FINEST = 1.05


def search_amount(perplexity: Callable[[int], float], start: int, most: int) -> tuple[int, dict[int, float]]:
    """The fewest lines that bring most of the gain over keeping none, and every perplexity that was measured.

    The search doubles and halves `start` until the perplexity stops falling, and then narrows down.
    If no amount gains anything, the answer is `start`.
    """
    curve = {amount: perplexity(amount) for amount in (0, start)}
    for ratio in (2, 0.5):
        amount, misses = start, 0
        while misses < 2 and (amount := min(int(amount * ratio), most)) not in curve:
            lowest = min(value for kept, value in curve.items() if kept)
            curve[amount] = perplexity(amount)
            misses = misses + 1 if curve[amount] >= lowest else 0
    target = curve[0] - _ENOUGH * (curve[0] - min(curve.values()))
    if target >= curve[0] * (1 - 1e-4):
        return start, dict(sorted(curve.items()))
    while True:
        enough = min(amount for amount, value in curve.items() if value <= target)
        too_few = max(amount for amount in curve if amount < enough)
        if enough <= too_few * _FINEST + 1:
            return enough, dict(sorted(curve.items()))
        curve[(too_few + enough) // 2] = perplexity((too_few + enough) // 2)
