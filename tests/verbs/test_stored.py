"""The files in stored/ were written by the format version in their names. They are never written again.

answers.json has what each file answered when it was written, by the release that wrote it.
"""

import json
import shutil
import struct
from dataclasses import fields
from pathlib import Path

import pytest

import fstlm
from fstlm.text import store
from fstlm.text.store import container

STORED = Path(__file__).parent / "stored"
MODEL = (STORED / "1-model.fstlm").read_bytes()
NAMES = sorted(path.stem for path in STORED.glob("*.fstlm"))
SENTENCES = [
    "call spa please",
    "turn on the living room light",
    "switch off the värmeväxlarrummet lights at twenty one",
    "could you dim the attic",
    "yes please",
]
STATES = [None, "open", "confirm"]


def answers(thing):
    """For each state: a model's log10 probabilities, or a rescorer's best text and all its scores."""
    if not isinstance(thing, fstlm.Rescorer):
        models = [thing.for_state(state) for state in STATES] if getattr(thing, "states", ()) else [thing]
        return {
            f"{state}: {sentence}": fstlm.score(model, [sentence]).log10_prob
            for state, model in zip(STATES, models)
            for sentence in SENTENCES
        }
    found = {}
    for state in STATES:
        for heard in ["turn on the hall night", "call spar", "yet please"]:
            hyps = [{"text": heard, "score": -1.0}, {"text": f"oh {heard}", "score": -1.5}]
            rescored = thing({"state": state, "hyps": hyps}).hyps
            # Further down, entries tie, and rounding orders them.
            found |= {f"{state}: {heard}: {one.text}": one.score for one in rescored[:1]}
            found |= {f"{state}: {heard}: {rank}": one.score for rank, one in enumerate(rescored[1:], 2)}
    return found


@pytest.mark.parametrize("name", NAMES)
def test_every_stored_file_answers_as_when_it_was_written(name, tmp_path):
    expected = pytest.approx(json.loads((STORED / "answers.json").read_text())[name], abs=1e-4)
    loaded = fstlm.load(STORED / f"{name}.fstlm")
    assert answers(loaded) == expected
    fstlm.save(loaded, tmp_path / "again.fstlm")
    assert (tmp_path / "again.fstlm").read_bytes()[8:12] == struct.pack("<I", store.VERSION)
    assert answers(fstlm.load(tmp_path / "again.fstlm")) == expected


@pytest.mark.parametrize(
    ("name", "log10_prob"),
    [("1-model", -1.255653), ("1-class-model", -1.436179), ("1-state-model", -3.233982)],
)
def test_a_stored_model_scores_as_when_it_was_written(name, log10_prob):
    state = "open" if "state" in name else None
    score = fstlm.score(STORED / f"{name}.fstlm", ["call spa please"], state=state)
    assert score.log10_prob == pytest.approx(log10_prob, abs=1e-5)


def test_a_stored_rescorer_corrects_as_when_it_was_written():
    hyps = [{"text": "call spar", "score": -1.0}, {"text": "all spar", "score": -2.0}]
    best = fstlm.load(STORED / "1-rescorer.fstlm")({"state": "open", "hyps": hyps}).hyps[0]
    assert (best.text, best.score) == ("call spa", pytest.approx(3.302945, abs=1e-4))


def test_a_newer_file_asks_for_an_upgrade(write):
    with pytest.raises(fstlm.FstlmError, match="upgrade fstlm"):
        fstlm.load(write("m.fstlm", MODEL[:8] + struct.pack("<I", store.VERSION + 1) + MODEL[12:]))


@pytest.mark.parametrize(
    "content", [MODEL[:-1], MODEL[:100], MODEL[:-1] + b"!", MODEL[:40] + b"!" + MODEL[41:]]
)
def test_a_damaged_file_is_refused(write, content):
    with pytest.raises(fstlm.FstlmError, match="cut short or damaged"):
        fstlm.load(write("m.fstlm", content))


def test_a_loaded_model_outlives_a_copy_over_its_file(tmp_path):
    path = shutil.copy(STORED / "1-long-words.fstlm", tmp_path / "model.fstlm")
    expected, loaded = answers(fstlm.load(path)), fstlm.load(path)
    shutil.copyfile(STORED / "1-model.fstlm", path)
    assert answers(loaded) == expected


@pytest.mark.parametrize("name", ["model.fstlm", "model.fstlm.gz"])
def test_a_file_that_is_large_enough_to_map_gives_the_same(tmp_path, monkeypatch, name):
    model = fstlm.load(STORED / "1-long-words.fstlm")
    fstlm.save(model, tmp_path / name)
    monkeypatch.setattr(container, "LARGEST_UNMAPPED", 0)
    assert answers(fstlm.load(tmp_path / name)) == answers(model)


def test_a_subclass_is_stored_as_its_parent(tmp_path):
    class Mine(fstlm.Model):
        pass

    model = fstlm.train(["go home", "stop"])
    mine = Mine(**{field.name: getattr(model, field.name) for field in fields(model) if field.init})
    fstlm.save(mine, tmp_path / "m.fstlm")
    loaded = fstlm.load(tmp_path / "m.fstlm")
    assert type(loaded) is fstlm.Model and answers(loaded) == answers(model)


@pytest.mark.parametrize("kind", ["grammar", "os.system", None])
def test_a_kind_that_cannot_be_stored_is_refused(tmp_path, kind):
    store.write_record(store.read_record(STORED / "1-model.fstlm") | {"kind": kind}, tmp_path / "m.fstlm")
    with pytest.raises(fstlm.FstlmError, match="damaged"):
        fstlm.load(tmp_path / "m.fstlm")


@pytest.mark.parametrize("option", ["--lower", "--strip-punctuation"])
def test_words_are_respelled_as_in_an_arpa_file(cli, write, tmp_path, option):
    model = fstlm.train(["Call Anna", "call home!", "CALL home", "Stop!"])
    text, scores = write("t.txt", "call anna\ncall home\nStop\n"), []
    for name in ("m.arpa", "m.fstlm"):
        fstlm.save(model, tmp_path / name)
        scores.append(json.loads(cli("score", tmp_path / name, text, option, "--json").stdout))
    assert scores[1] == pytest.approx(scores[0], abs=1e-4)
    assert scores[1]["oov"] == 1  # "stop" with one option, and "anna" with the other


def test_stored_words_that_share_a_hash_are_both_found():
    vocabulary, words = (
        fstlm.load(STORED / "2-shared-hash.fstlm").vocabulary,
        ["ckdrhgdhvfguksux", "ckdrhgdxvfguksuh"],
    )
    assert [vocabulary[one] for one in vocabulary.ids(words)] == words


@pytest.mark.parametrize("version", range(1, store.VERSION + 1))
def test_each_version_has_a_file_of_each_kind(version):
    kinds = {fstlm.load(path).kind for path in STORED.glob(f"{version}-*.fstlm")}
    assert kinds == {"model", "class model", "state model", "rescorer"}


@pytest.mark.parametrize("name", ["1-grammar-class", "1-state-classes", "1-rescorer"])
def test_lowering_what_is_in_lower_case_changes_nothing(name):
    path = STORED / f"{name}.fstlm"
    assert answers(fstlm.load(path, lower=True)) == answers(fstlm.load(path))
