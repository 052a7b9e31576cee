import json

import numpy as np
import pytest

import fstlm
from fstlm import FstlmError


def decode(*results, refs=()):
    """Each result is (text, phone confidence), or None. Scores rank them the other way."""
    turns = [
        {"id": row, "hyps": [{"text": one[0], "score": -one[1], "phone_confidence": one[1]}] if one else []}
        for row, one in enumerate(results)
    ]
    return [turn | {"ref": ref} for turn, ref in zip(turns, refs)] or turns


def texts(choice):
    return [turn.hyps[0].text for turn in choice.turns]


FIRST = decode(("yes", 5), ("no", 1), None, ("help", 2), refs=["yes", "go home", "what", "help"])
SECOND = decode(("yet", 4), ("go home", 6), ("what", -9), ("kelp", 3))


def test_the_more_confident_decode_wins():
    choice = fstlm.choose(FIRST, SECOND)
    assert (choice.by, texts(choice)) == ("phone", ["yes", "go home", "what", "kelp"])
    assert [turn.extra["chosen"] for turn in choice] == ["first", "second", "second", "second"]
    assert (choice.wer, choice.first_wer, choice.second_wer, choice.oracle_wer) == (20, 60, 40, 0)
    assert fstlm.wer(choice).wer == 20


def test_margin_and_other_fields():
    assert texts(fstlm.choose(FIRST, SECOND, margin=1)) == ["yes", "go home", "what", "help"]
    assert texts(fstlm.choose(FIRST, SECOND, margin=np.inf)) == ["yes", "no", "what", "help"]
    assert texts(fstlm.choose(FIRST, SECOND, by="score")) == ["yet", "no", "what", "help"]
    with pytest.raises(FstlmError, match="has no scor; did you mean score"):
        fstlm.choose(FIRST, SECOND, by="scor")


def test_silence_wins_only_if_it_was_scored():
    heard = decode(("yes", 3))
    assert texts(fstlm.choose(decode(("", 0)), heard, by="score")) == ["yes"]
    assert texts(fstlm.choose(decode(("", 1)), heard, by="score")) == [""]


def test_a_turn_that_one_decode_lacks_comes_from_the_other():
    assert texts(fstlm.choose(FIRST[:1], SECOND[::-1])) == ["yes", "kelp", "what", "go home"]
    assert texts(fstlm.choose(SECOND, FIRST[:1])) == ["yes", "go home", "what", "kelp"]


@pytest.mark.parametrize("seed", range(8))
def test_the_tuned_margin_is_as_good_as_any(seed):
    rng = np.random.default_rng(seed)
    first, second = (
        decode(*((str(rng.choice(["a", "b"])), int(rng.integers(-3, 4))) for _ in range(20)), refs="a" * 20)
        for _ in "12"
    )
    best = min(fstlm.choose(first, second, margin=margin).wer for margin in np.arange(-6.5, 7))
    assert fstlm.choose(first, second, dev=(first, second)).wer == best


def test_the_command(write, cli):
    first, second = (write(name, "\n".join(map(json.dumps, one))) for name, one in zip("ab", (FIRST, SECOND)))
    result = cli("choose", first, second, "--dev", first, second)
    assert [json.loads(line)["chosen"] for line in result.stdout.splitlines()] == [
        "first",
        "second",
        "second",
        "first",
    ]
    assert "the margin is 3," in result.stderr and "oracle 0.00%" in result.stderr
    assert "either" in cli("choose", first, second, "--dev", first, second, "--margin", 1, status=1).stderr
