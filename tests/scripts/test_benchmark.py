"""The benchmark's harness, on jobs that are only shell commands."""

from pathlib import Path

import pytest

from scripts.benchmarks import table
from scripts.benchmarks.job import Between, Case, Job, Peer, usual
from scripts.benchmarks.measuring import Failed, measure, python
from scripts.benchmarks.running import Settings, compare, rows_of


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    for name in ("inputs", "scratch"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "scratch")


def row_of(command, **fields):
    case = Case("nothing", command, lambda: int(Path("out").read_text()), **fields)
    (row,) = rows_of(Job("job", lambda _: case, usual(1)), "usual", Settings(1, True, False, []))
    return row


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        (1.01, 1.0),
        (float("nan"), 1.0),
        (100_001, 100_000),
        ([1, 2], [1, 2, 3]),
        ({"a": (1.0, 2.0)}, {"a": (1.0, 3.0)}),
        ({"a": 1}, {"b": 1}),
        (3, Between(1, 2)),
        ({}, {}),
    ],
)
def test_different_or_empty_answers_fail(found, wanted):
    with pytest.raises(Failed, match="wrong answer"):
        compare("side", found, wanted, 1e-4)


def test_every_side_must_give_the_answer():
    assert row_of("echo 1 > out", expected=lambda: 1, peers=[Peer("peer", "echo 1 > out")])["status"] == "ok"
    assert row_of("echo 2 > out", expected=lambda: 1)["status"] == "failed"
    assert row_of("false | echo 1 > out", expected=lambda: 1)["status"] == "failed"
    assert row_of("echo 1 > out", peers=[Peer("wrong", "echo 2 > out")])["status"] == "failed"
    assert row_of("echo 1 > out", peers=[Peer("writes nothing", "true")])["status"] == "failed"


def test_a_missing_peer_is_skipped_and_leaves_the_answer_unchecked():
    row = row_of("echo 1 > out", peers=[Peer("KenLM", "../peers/kenlm/bin/query")])
    assert (row["status"], row["checked"]) == ("ok", False)
    assert row["notes"] == ["KenLM is skipped: query is not installed"]


def test_memory_is_summed_over_processes_and_leaves_out_the_harness():
    _ours = b"x" * 2**28
    assert measure("true").gigabytes < 0.1
    # Each process holds its memory until the harness has had several looks at both.
    hold = python(
        """
        import time
        held = b'x' * 2**27
        open(f'ready-{os.getpid()}', 'w').close()
        while sum(name.startswith('ready') for name in os.listdir()) < 2:
            time.sleep(0.01)
        time.sleep(1.5)""",
        "os",
    )
    assert 0.25 < measure(f"{hold} & {hold}; wait").gigabytes < 0.4


def test_the_table_judges_targets_and_growth():
    row = {"job": "job", "input": "", "status": "ok", "checked": True, "gigabytes": 0.5, "target": {}}
    first = row | {"size": "usual", "seconds": 1.0, "peers": []}
    peers = [{"name": "peer", "seconds": 26.0, "gigabytes": 1.0}]
    target = {"ratio": 3, "gigabytes": 1}
    second = row | {"size": "large", "seconds": 13.0, "peers": peers, "target": target}
    assert table.line(second, [first, second]).endswith(
        "| 2.00x | **13.0x** | 3x: **missed**; 1 GB: met | agrees |"
    )
