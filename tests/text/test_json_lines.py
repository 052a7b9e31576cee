import json

from fstlm.text import json_lines


def test_every_string_is_read_back_as_it_was(tmp_path):
    records = [{"text": "två \ud83d \\ud83d", "n": number} for number in range(2500)]
    json_lines.write(tmp_path / "out.jsonl", iter(records))
    lines = (tmp_path / "out.jsonl").read_text("utf-8").splitlines()
    assert list(map(json.loads, lines)) == records
    assert "två" in lines[0]
