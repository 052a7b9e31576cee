from dataclasses import replace

import numpy as np
import pytest

import fstlm
from fstlm.dialogue.components import Part
from fstlm.dialogue.weighting import Trust, default_weights
from fstlm.modeling.folds import speaker_folds
from fstlm.ngram.protocol import LanguageModel

TURNS = [{"state": "confirm", "ref": "yes"}, {"state": "city", "ref": "oslo"}] * 10


def test_default_weights_by_hand():
    parts, trust = [Part("turns", "a"), Part("turns", "b"), Part("grammar", "a")], Trust(0.8, 30)
    assert default_weights("a", parts, 10, trust) == pytest.approx([0.2, 0.2, 0.01, 0.6])
    assert default_weights("a", parts[:2], 10, trust) == pytest.approx([0.8, 0.2, 0.01])


def test_folds_without_enough_speakers_are_runs_within_each_state():
    assert speaker_folds([None] * 6, 3).tolist() == [0, 0, 1, 1, 2, 2]
    assert speaker_folds(["ann"] * 6, 3, list("aaabbb")).tolist() == [0, 1, 2, 1, 2, 0]
    assert speaker_folds(list("abcdab"), 2).tolist() == [0, 1, 0, 1, 0, 1]


def test_a_users_own_model_as_the_general_one():
    class Uniform(LanguageModel):
        vocabulary = fstlm.Vocabulary.of(["yes", "maybe"])

        def expand(self, states, words):
            return np.arange(len(words)), np.full(len(words), np.log10(1 / 4)), states

    model = fstlm.adapt(TURNS, general=Uniform())
    assert fstlm.score(model, ["maybe"]).oov == 0 < fstlm.score(fstlm.adapt(TURNS), ["maybe"]).oov


def test_check_reaches_every_inner_model():
    model = fstlm.adapt(TURNS, classes={"city": ["oslo"]})
    assert model.check() == []
    part = model.parts["turns of city"]
    skewed = replace(part, ngram_log10_probs=part.ngram_log10_probs - np.float32(0.3))
    (finding,) = replace(model, parts={**model.parts, "turns of city": skewed}).check()
    assert "turns of city" in str(finding) and "do not sum to 1" in str(finding)
    assert replace(model, general=replace(model.general, ngrams=skewed)).check()


def test_nothing_is_dropped_in_silence(cli, write, tmp_path):
    lines = '{"state": "a", "ref": "yes"}\n' * 4 + '{"ref": "no"}\n{"state": "a", "ref": ""}\n'
    notes = cli("induce", write("t.jsonl", lines)).stderr
    assert "1 of 6 turns have no words" in notes and "1 of 5 turns have no state" in notes
    grammar = write("g.jsgf", "#JSGF V1.0; grammar g; public <a> = x; public <b> = y;")
    cli("adapt", grammar, "--move", "m=a", "--move", "m=b", "-o", tmp_path / "m.fstlm", status=2)
    with pytest.raises(fstlm.FstlmError, match="is in both"):
        fstlm.adapt([{"prompt": "Go?", "ref": "yes"}], states={"Go?": "a", "go": "b"})
