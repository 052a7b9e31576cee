"""Simulated calls, with a recognizer whose habits are known."""

import numpy as np

from fstlm.text.turns import Turn

FOODS = ["thai", "french", "greek", "indian"]
SAID = {
    "food": [f"{food} food" for food in FOODS] + [f"i want {food} food in the west" for food in FOODS],
    "area": ["west", "east", "in the west", "the east please"],
    "confirm": ["yes", "no", "yes please"],
}
NOISES = ["uh", "the", "a", "no"]


def calls(count, seed):
    """The recognizer never hears `thai`, nor `west` in any state: it says `type of` and `yes`."""
    rng = np.random.default_rng(seed)
    turns = []
    for number in range(count):
        state = str(rng.choice(list(SAID)))
        ref = str(rng.choice(SAID[state]))
        heard = ref.replace("thai", "type of").replace("west", "yes")
        texts = [heard, f"{rng.choice(NOISES)} {heard}", f"{heard} {rng.choice(NOISES)}"]
        scores = rng.normal([0, -1, -1], 0.8).round(3).tolist()
        hyps = [{"text": text, "score": score} for score, text in sorted(zip(scores, texts), reverse=True)]
        turns.append(Turn.from_json({"id": f"{seed}-{number}", "state": state, "ref": ref, "hyps": hyps}))
    return turns


def texts(turn):
    return [hyp.text for hyp in turn.hyps]


def wrong(turns):
    return sum(turn.hyps[0].text != turn.ref for turn in turns)
