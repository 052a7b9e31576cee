import json

import pytest

import fstlm
from fstlm import FstlmError

TURN = {
    "id": "a",
    "state": "offer",
    "ref": "thank you",
    "note": 1,
    "hyps": [{"text": "thank", "score": -1.5}],
}


def test_turns_keep_the_users_own_fields(write, tmp_path):
    fstlm.save(fstlm.load(write("in.jsonl", "\n" + json.dumps(TURN))), tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == TURN


@pytest.mark.parametrize("separator", ",;\t")
def test_turns_from_a_spreadsheet(write, separator):
    table = "Calls in May\n\nID,State,Ref\n1,offer,thank you\n,,\n2,repeat,\n".replace(",", separator)
    turns = fstlm.load(write("turns.csv", table))
    assert [(turn.id, turn.state, turn.ref) for turn in turns] == [
        ("1", "offer", "thank you"),
        ("2", "repeat", ""),
    ]


@pytest.mark.parametrize(
    "line",
    [
        '{"id": "b", ',
        "[1]",
        '{"hyps": 3}',
        '{"hyps": [{"score": 1}]}',
        '{"hyps": [{"text": "a", "score": NaN}]}',
    ],
)
def test_a_malformed_turn_gets_its_line(write, line):
    with pytest.raises(FstlmError, match=r"t\.jsonl:2"):
        fstlm.load(write("t.jsonl", f"{json.dumps(TURN)}\n{line}\n"))
