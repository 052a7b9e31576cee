import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import fstlm
from fstlm.rescoring.fitting import posterior_scale
from fstlm.rescoring.lists import Groups
from fstlm.rescoring.settings import ConfusionSettings, EvidenceSettings, RankingSettings
from fstlm.text.turns import Hypothesis
from tests.rescoring.calls import calls, texts, wrong

TRAIN, DEV, TEST = calls(400, 0), calls(200, 1), calls(200, 2)


@pytest.fixture(scope="module")
def model():
    return fstlm.adapt(TRAIN)


@pytest.fixture(scope="module")
def rescorer(model):
    return fstlm.tune(DEV, model, confusions=TRAIN)


def with_hyps(turns, change):
    return [replace(turn, hyps=[change(hyp) for hyp in turn.hyps]) for turn in turns]


def test_confusions_find_what_the_lists_lack(model, rescorer):
    lacking = sum(turn.ref not in texts(turn) for turn in TEST)
    assert wrong(TEST) > wrong(fstlm.rescore(TEST, fstlm.tune(DEV, model))) >= lacking > 50
    assert wrong(fstlm.rescore(TEST, rescorer)) <= 2


def test_the_state_decides_and_several_words_are_mended(rescorer):
    assert texts(rescorer({"state": "area", "hyps": ["yes"]}))[0] == "west"
    assert texts(rescorer({"state": "confirm", "hyps": ["yes"]}))[0] == "yes"
    best = rescorer({"state": "food", "hyps": ["i want type of food in the yes"]}).hyps[0]
    assert best.text == "i want thai food in the west"
    assert best.extra == {"rewritten_from": "i want type of food in the yes"}


def test_a_live_turn_a_stored_rescorer_and_no_answers_all_agree(rescorer, tmp_path):
    fstlm.save(rescorer, tmp_path / "r.fstlm")
    loaded, together = fstlm.load(tmp_path / "r.fstlm"), fstlm.rescore(TEST[:40], rescorer)
    for turn, expected in zip(TEST, together):
        alone = loaded(replace(turn, ref=None))
        assert texts(alone)[0] == texts(expected)[0]
        assert [hyp.score for hyp in alone.hyps] == pytest.approx(
            [one.score for one in expected.hyps], abs=1e-3
        )


def test_features_add_up_to_the_score(rescorer):
    for hyp in rescorer(TEST[0], explain=True).hyps:
        assert sum(hyp.extra["features"].values()) == pytest.approx(hyp.score, abs=1e-4)


@pytest.mark.filterwarnings("error")
def test_odd_lists(rescorer):
    absurd = [{"text": "yes", "score": score} for score in (-5e9, -math.inf, -(10**400))]
    turns = [
        {"hyps": []},
        {"id": "none"},
        {"hyps": [""]},
        {"state": "never seen", "hyps": ["greek food", "greek food", "zzz <unk> <eps> </s>"]},
        {"state": "confirm", "hyps": [*absurd, {"text": "no", "score": -1}]},
        {"hyps": absurd[1:]},
        {"hyps": ["zzz " * 2000]},
    ]
    results = fstlm.rescore(turns, rescorer, explain=True)
    assert (results[0].hyps, results[1].hyps) == ([], None)
    assert "" in texts(results[2])
    assert texts(results[3])[:2] == ["greek food", "greek food"]
    assert texts(results[4])[0] == "no"
    json.dumps([turn.to_json() for turn in results], allow_nan=False)
    assert [texts(rescorer(turn))[0] for turn in turns[2:]] == [texts(one)[0] for one in results[2:]]


def test_the_scale_of_the_scores_does_not_matter(model, rescorer):
    def stretched(turns):
        return with_hyps(turns, lambda hyp: replace(hyp, score=500 * hyp.score - 1e5))

    other = fstlm.tune(stretched(DEV), model, confusions=stretched(TRAIN))
    assert other.scale == pytest.approx(rescorer.scale / 500)
    assert wrong(fstlm.rescore(stretched(TEST), other)) <= 2


def test_confusions_of_another_recognizer_do_no_harm(model):
    rng = np.random.default_rng(0)
    clean = [replace(turn, hyps=[Hypothesis(turn.ref, 0), Hypothesis("uh", -3)]) for turn in DEV]
    noisy = [
        replace(turn, ref=f"word{rng.integers(9)}") if n % 4 == 0 else turn for n, turn in enumerate(clean)
    ]
    lessons = [replace(turn, ref=str(rng.choice(["up", "down"]))) for turn in TRAIN]
    tuned = fstlm.tune(noisy, model, confusions=lessons)
    assert wrong(fstlm.rescore(clean, tuned)) == 0


def test_dev_that_is_also_the_lesson_is_not_learned_by_heart(cli, tmp_path):
    path = tmp_path / "dev.jsonl"
    fstlm.save([fstlm.Turn(n, ref=f"said{n}", hyps=[Hypothesis(f"heard{n}")]) for n in range(60)], path)
    notes = cli("tune", path, "--confusions", path, "-o", tmp_path / "r.fstlm").stderr
    assert "100.00% before, 100.00% after" in notes


def test_a_misleading_recognizer_model_is_taken_out(model):
    rng = np.random.default_rng(0)

    def misled(hyp):
        lm = float(rng.normal(0, 5))
        return Hypothesis(hyp.text, hyp.score + lm, hyp.score, lm)

    tuned = fstlm.tune(with_hyps(calls(600, 3), misled), fstlm.train(["nothing useful"]))
    assert tuned.weights["recognizer_lm"] == pytest.approx(-1, abs=0.25)


def test_an_absurd_model_score_never_wins_by_a_negative_weight():
    turn = {"hyps": [{"text": "absurd", "am": -1, "lm": -5e9}, {"text": "sound", "am": -1, "lm": -2}]}
    assert texts(fstlm.Rescorer({"recognizer": 1, "recognizer_lm": -1.2})(turn))[0] == "sound"


def test_references_in_another_case_stop_it(model):
    with pytest.raises(fstlm.FstlmError, match="--lower"):
        fstlm.tune([replace(turn, ref=turn.ref.upper()) for turn in DEV], model)


def test_membership_in_the_states_grammar(write, tmp_path):
    grammar = write("g.jsgf", "#JSGF V1.0; grammar g; public <area> = west; public <confirm> = yes;")
    dev = [
        {"state": state, "ref": ref, "hyps": [{"text": other, "score": 0}, {"text": ref, "score": -1}]}
        for state, ref, other in [("area", "west", "yes"), ("confirm", "yes", "west")] * 10
    ]
    fstlm.save(fstlm.tune(dev, grammar=grammar), tmp_path / "r.fstlm")
    assert wrong(fstlm.rescore(dev, tmp_path / "r.fstlm")) == 0


def test_the_posterior_scale_is_recovered():
    rng = np.random.default_rng(0)
    scores, groups = rng.normal(0, 20, 20_000), Groups(np.full(4000, 5))
    errors = np.ones(len(scores), int)
    errors[groups.winners(0.1 * scores + rng.gumbel(size=len(scores)))] = 0
    assert posterior_scale(groups, scores, errors) == pytest.approx(0.1, rel=0.15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hyps", [["yes"], [""], ["no", "yes"]])
def test_three_turns_are_enough_to_end_well(model, hyps):
    turns = [{"id": number, "ref": "yes", "hyps": hyps} for number in range(3)]
    with pytest.raises(fstlm.FstlmError, match="at least 3 turns"):
        fstlm.tune(turns[:2], model)
    assert set(hyps) <= set(texts(fstlm.tune(turns, model, confusions=turns)(turns[0])))


def test_command_line(cli, model, tmp_path):
    paths = {name: tmp_path / name for name in ("train.jsonl", "dev.jsonl", "m.fstlm")}
    for thing, path in zip((TRAIN, [replace(turn, ref=None) for turn in DEV], model), paths.values()):
        fstlm.save(thing, path)
    train, dev, lm = paths.values()
    refs, stored, table = tmp_path / "refs.trn", tmp_path / "r.fstlm", tmp_path / "c.tsv"
    refs.write_text("".join(f"{turn.ref} ({turn.id})\n" for turn in DEV))
    assert "no turn with hyps and a ref" in cli("tune", dev, "--lm", lm, "-o", stored, status=1).stderr
    cli(
        "tune",
        dev,
        "--ref",
        refs,
        "--lm",
        lm,
        "--confusions",
        train,
        "-o",
        stored,
        "--export-confusions",
        table,
    )
    assert "\ttype of\t\t\tthai\t" in table.read_text()
    assert cli("rescore", dev, "--with", stored, "--to", "trn").stdout == refs.read_text()
    assert "weight_said" in cli("info", stored).stdout


def test_real_callers_of_other_speakers_gain_a_fifth(shared):
    train, dev = (fstlm.load(shared / f"data/dstc2/{name}.jsonl") for name in ("train", "dev"))
    speakers = sorted({turn.speaker for turn in dev})[::2]
    seen, unseen = ([turn for turn in dev if (turn.speaker in speakers) == side] for side in (True, False))
    tuned = fstlm.tune(seen, fstlm.adapt(train), confusions=train)
    assert fstlm.wer(fstlm.rescore(unseen, tuned)).wer < 0.8 * fstlm.wer(unseen).wer


def test_open_domain_lists_come_to_no_harm(shared):
    turns = fstlm.load(shared / "data/librispeech-nbest/dev_other.jsonl")
    speakers = sorted({turn.id.split("-")[0] for turn in turns})
    train, dev, test = ([t for t in turns if t.id.split("-")[0] in speakers[part::6]] for part in range(3))
    tuned = fstlm.tune(dev, fstlm.train(shared / "data/swda/train.txt"), confusions=train)
    assert fstlm.wer(fstlm.rescore(test, tuned)).wer <= fstlm.wer(test).wer


def test_a_prepared_rescorer_mixes_no_state_later(rescorer, tmp_path, monkeypatch):
    fstlm.save(rescorer, tmp_path / "r.fstlm")
    expected, loaded = fstlm.rescore(TEST[:20], rescorer), fstlm.load(tmp_path / "r.fstlm").prepare()
    monkeypatch.delattr(fstlm.StateModel, "_mix")
    assert [texts(loaded(turn)) for turn in TEST[:20]] == list(map(texts, expected))


@pytest.mark.parametrize(
    ("rules", "state"),
    [
        ("public <top> = <a> | <b>; <a> = west; <b> = east;", "area"),  # no rule is a state's
        ("public <top> = [the] <area>; <area> = west;", "area"),  # an inner rule is
        ("public <area> = west; public <later> = west;", "later"),  # dev lacks the state
    ],
)
def test_the_turns_states_find_their_rules(write, rules, state):
    dev = [
        {
            "state": "area",
            "ref": "west",
            "hyps": [{"text": "rest", "score": -1}, {"text": "west", "score": -2}],
        }
    ]
    rescorer = fstlm.tune(dev * 9, grammar=write("g.jsgf", f"#JSGF V1.0; grammar g; {rules}"))
    assert texts(rescorer(dev[0] | {"state": state}))[0] == "west"


@pytest.mark.parametrize("score", [-1e10, -math.inf])
def test_lists_padded_with_hopeless_hypotheses_tune_alike(model, score):
    padded = [replace(turn, hyps=[*turn.hyps, *[Hypothesis("uh uh", score)] * 3]) for turn in DEV]
    assert fstlm.tune(padded, model).scale == pytest.approx(fstlm.tune(DEV, model).scale)


def test_a_note_says_when_states_go_unused(model, caplog):
    with caplog.at_level("INFO", "fstlm"):
        fstlm.rescore(TEST[:3], lm=model)
        assert "no turn has a state" not in caplog.text
        fstlm.rescore([{"prompt": "which area", "hyps": ["west"]}], lm=model)
        assert "no turn has a state" in caplog.text


class WholeSentences(fstlm.LanguageModel):
    """A user's model that cannot be followed a word at a time."""

    def __init__(self, inner):
        self.inner = inner

    @property
    def vocabulary(self):
        return self.inner.vocabulary

    def log10_probs(self, corpus):
        return self.inner.log10_probs(corpus)


class WordByWord(WholeSentences):
    log10_probs = fstlm.LanguageModel.log10_probs

    @property
    def start(self):
        return self.inner.start

    def expand(self, states, words):
        return self.inner.expand(states, words)


@pytest.mark.parametrize("kind", [WholeSentences, WordByWord])
def test_a_users_own_model_does_as_ours(kind, tmp_path):
    ours = fstlm.train(TRAIN)
    tuned = fstlm.tune(DEV, kind(ours))
    assert tuned.weights == pytest.approx(fstlm.tune(DEV, ours).weights, rel=1e-3)
    for one, other in zip(*(fstlm.rescore(TEST[:20], lm=model) for model in (kind(ours), ours))):
        assert [hyp.score for hyp in one.hyps] == pytest.approx([hyp.score for hyp in other.hyps], abs=1e-4)
    with pytest.raises(fstlm.FstlmError, match=f"cannot hold a model of the class {kind.__name__}"):
        fstlm.save(tuned, tmp_path / "r.fstlm")
    assert texts(pickle.loads(pickle.dumps(tuned))(TEST[0])) == texts(tuned(TEST[0]))


def test_a_stored_rescorer_keeps_its_own_constants(rescorer, tmp_path):
    changed = replace(
        rescorer,
        settings=RankingSettings(contenders=2, shown=3),
        confusions=replace(rescorer.confusions, settings=ConfusionSettings(most_edits=1)),
        evidence=replace(rescorer.evidence, settings=EvidenceSettings(trust=1.0)),
    )
    fstlm.save(changed, tmp_path / "r.fstlm")
    turn = {"state": "food", "hyps": ["i want type of food in the yes"]}
    assert fstlm.load(tmp_path / "r.fstlm")(turn) == changed(turn) != rescorer(turn)


def test_check_reaches_every_model_in_a_rescorer(tmp_path):
    sound = fstlm.train(["go home", "go"])
    unnormalized = replace(sound, ngram_log10_probs=sound.ngram_log10_probs - np.float32(0.5))
    fstlm.save(fstlm.Rescorer.untuned([sound, unnormalized]), tmp_path / "r.fstlm")
    findings = list(map(str, fstlm.check(tmp_path / "r.fstlm")))
    assert findings and all("r.fstlm: warning: in model 2" in finding for finding in findings)


def test_named_references_beat_those_in_dev_and_turns_left_out_are_counted(model, write, caplog):
    refs = write("refs.trn", "".join(f"{turn.ref} ({turn.id})\n" for turn in DEV))
    mistaken = [replace(turn, ref="no") for turn in DEV] + [fstlm.Turn("unheard", ref="yes")]
    with caplog.at_level("INFO", "fstlm"):
        assert fstlm.tune(mistaken, model, ref=refs).weights == fstlm.tune(DEV, model).weights
    assert "1 of the turns lack hyps or a ref" in caplog.text
