import json

import pytest

import fstlm
from fstlm import FstlmError
from fstlm.rescoring import reports, significance

DRINKS = """#JSGF V1.0; grammar drinks;
public <order> = a (small | large | huge {size=large}) {word=} <drink> {drink=};
public <cancel> = cancel <drink> {drink=};
<drink> = tea | iced tea;
"""


def turn(moves, slots, heard=None, **fields):
    return {"moves": moves, "slots": slots, "hyps": [] if heard is None else [heard], **fields}


def heard(tags, **slots):
    return {"text": "whatever", "tags": tags, "slots": slots}


TURNS = [
    turn(["order"], {"size": "large"}, heard(["order"], size="large", milk="soy")),
    turn(["order"], {"size": ["big", "Large"], "count": 2}, heard(["order"], size="large", count="2")),
    turn(["order"], {"size": "small"}, heard(["order"], size="large")),
    turn(["order"], {"size": "small", "count": 1}, heard(["order"], size="small")),
    turn(["cancel"], {}, heard(["order"])),
    turn(["order"], {"size": "small"}),
    turn([], {}),
    turn([], {}, heard(["cancel"])),
]


def test_turns_with_labels_need_no_reference():
    result = fstlm.wer(TURNS)
    figures = json.loads(json.dumps(result.figures(), allow_nan=False))
    assert result.understood == figures["understood"] == 100 * 3 / 8
    assert (figures["labeled_turns"], figures["rejected_turns"], figures["intent_errors"]) == (8, 2, 3)
    assert figures["by_slot"] == {
        "count": {"labeled": 2, "missing": 1, "wrong": 0},
        "size": {"labeled": 5, "missing": 1, "wrong": 1},
    }
    assert figures["wer"] is None
    assert "".join(reports.summary(result, 3)).split()[:2] == ["understood", "37.50"]


def test_the_interval_is_wilsons():
    assert significance.share_interval(81, 263) == pytest.approx((25.53, 36.62), abs=0.01)
    assert fstlm.wer(TURNS[:2]).understanding.understood_interval == pytest.approx((34.24, 100), abs=0.01)


def test_a_system_that_rejects_everything():
    assert fstlm.wer([turn(["order"], {"size": "small"})]).understood == 0


def test_a_grammar_supplies_meanings_and_its_rules_name_intents(write):
    turns = [
        turn(["order"], {"size": "large", "drink": "iced tea"}, "a huge iced tea", ref="a huge iced tea"),
        turn(["cancel"], {"drink": "tea"}, "cancel tea", ref="cancel tea"),
        turn(["cancel"], {"drink": "tea"}, "a small tea"),
        turn(["order"], {}, "a tea"),
    ]
    result = fstlm.wer(turns, grammar=write("drinks.jsgf", DRINKS))
    assert (result.understood, result.understanding.intent_errors, result.wer) == (50, 2, 0)
    assert fstlm.wer(turns).understood is None
    with pytest.raises(FstlmError, match="--grammar"):
        fstlm.wer(turns[2:])


def test_without_tags_the_slots_decide():
    turns = [turn(["order"], {"size": size}, heard([], size="small")) for size in ("small", "large")]
    assert fstlm.wer(turns).understood == 50


def test_labels_from_references_and_a_paired_comparison():
    labels = [{"id": row, "moves": ["go"], "slots": {"to": "rome"}} for row in range(20)]

    def system(right):
        return [{"id": row, "hyps": [heard(["go"], to="rome" if row < right else "")]} for row in range(20)]

    result = fstlm.wer(system(5), system(18), ref=labels)
    assert (result.understood, result.other.understood) == (25, 90)
    comparison = result.figures()["understood_comparison"]
    assert (comparison["difference"], comparison["better_turns"], comparison["worse_turns"]) == (65, 13, 0)
    assert comparison["p_value"] < 0.01
    assert "better_turns" in "".join(reports.summary(result))


def test_whole_speakers_widen_the_interval():
    turns = [TURNS[row // 20 * 2] | {"speaker": str(row // 20)} for row in range(40)]
    assert fstlm.wer(turns, by_speaker=True).understanding.understood_interval == (0, 100)


def test_malformed_meanings_are_refused():
    with pytest.raises(FstlmError, match="wrong form"):
        fstlm.wer([turn(["go"], {}, {"text": "go", "slots": ["to"]})])
