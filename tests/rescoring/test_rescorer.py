import json
import math

import numpy as np
import pytest

import fstlm
from fstlm.rescoring.features import risks
from fstlm.rescoring.lists import Groups
from fstlm.text.corpus import Corpus
from tests.rescoring.calls import calls, texts

LN_10 = math.log(10)


def unigrams(write, **probabilities):
    rows = "".join(f"{math.log10(p)}\t{word.replace('UNK', '<unk>')}\n" for word, p in probabilities.items())
    header = f"\\data\\\nngram 1={len(probabilities) + 2}\n\n\\1-grams:\n-99\t<s>\n{math.log10(0.25)}\t</s>\n"
    return write("model.arpa", f"{header}{rows}\n\\end\\\n")


def turn(*hyps, **fields):
    return {"id": "t", **fields, "hyps": [{"text": text, "score": score} for text, score in hyps]}


@pytest.fixture
def model(write):
    return unigrams(write, go=0.5, home=0.25)


def test_totals_by_hand(model):
    given = turn(("home home", -1), ("go", -2), colour="red")
    (result,) = fstlm.rescore([given], lm=model, lm_weight=2, word_bonus=0.5, explain=True)
    assert texts(result) == ["go", "home home"]
    assert result.hyps[0].score == pytest.approx(-2 + 2 * math.log(0.5 * 0.25) + 0.5, abs=1e-5)
    assert result.hyps[0].extra["recognizer_score"] == -2
    assert result.hyps[1].extra["features"] == pytest.approx(
        {"recognizer": -1, "words": 1, "lm": 2 * math.log(0.25**3)}, abs=1e-5
    )
    assert result.extra == {"colour": "red"}


def test_totals_equal_kenlm_and_the_lists_are_only_reordered(library, tmp_path):
    path = tmp_path / "model.arpa"
    fstlm.save(fstlm.train([one.ref for one in calls(100, 0)]), path)
    peer, turns = library("kenlm").Model(str(path)), calls(2000, 1)
    for before, after in zip(turns, fstlm.rescore(turns, lm=path, lm_weight=0.7), strict=True):
        expected = sorted(hyp.score + 0.7 * LN_10 * peer.score(hyp.text) for hyp in before.hyps)[::-1]
        assert [hyp.score for hyp in after.hyps] == pytest.approx(expected, abs=1e-4)
        assert (after.id, sorted(texts(after))) == (before.id, sorted(texts(before)))


def test_an_unknown_word_pays_100_in_a_closed_model(model):
    (result,) = fstlm.rescore([turn(("go zzz", 0), ("go home", -5))], lm=model)
    assert texts(result) == ["go home", "go zzz"]
    assert result.hyps[1].score == pytest.approx(math.log(0.5 * 0.25) - 100 * LN_10, abs=1e-4)


def test_an_unknown_word_is_no_likelier_than_the_rarest(write):
    generous = unigrams(write, go=0.2, home=0.05, UNK=0.5)
    (result,) = fstlm.rescore([turn(("go zzz", -0.1), ("go home", 0))], lm=generous)
    assert texts(result) == ["go home", "go zzz"]
    assert result.hyps[0].score - result.hyps[1].score == pytest.approx(0.1, abs=1e-5)


def test_the_recognizers_model_can_be_replaced(model):
    given = {"hyps": [{"text": "home", "am": -3, "lm": -1}, {"text": "go", "am": -3, "lm": -9}]}
    assert texts(fstlm.rescore([given], lm=model)[0]) == ["home", "go"]
    (result,) = fstlm.rescore([given], lm=model, replace_lm=True)
    assert result.hyps[0].score == pytest.approx(-3 + math.log(0.5 * 0.25), abs=1e-5)
    with pytest.raises(fstlm.FstlmError, match="no am score"):
        fstlm.rescore([turn(("go", 0))], lm=model, replace_lm=True)


def test_each_state_gets_its_own_model():
    model = fstlm.adapt(calls(300, 0))
    turns = [turn(("yes", 0), ("east", 0), state=state) for state in ("confirm", "area", "new", None)]
    results = fstlm.rescore(turns, lm=model)
    assert [texts(one)[0] for one in results[:2]] == ["yes", "east"]
    general = LN_10 * fstlm.score(model, ["yes", "east"]).sentence_log10_probs
    for result in results[2:]:
        assert sorted(hyp.score for hyp in result.hyps) == pytest.approx(sorted(general), abs=1e-5)


def test_parses_show_classes_and_tags(write):
    classes = write("classes/food.txt", "thai\ngreek\n").parent
    model = fstlm.adapt(calls(50, 0), classes=classes)
    grammar = write("g.jsgf", "#JSGF V1.0; grammar g; public <s> = thai food {order};")
    (result,) = fstlm.rescore([turn(("thai food", 0), ("food", -9))], lm=model, grammar=grammar)
    good, bad = (hyp.extra["parse"] for hyp in result.hyps)
    assert good["classes"].lower() == "$food food"
    assert (good["accepted"], good["tags"], bad["accepted"]) == (True, ["order"], False)


def test_risks_by_hand():
    sentences = Corpus.of(["a b", "a c", "d c", "alone"])
    found = risks(Groups(np.array([3, 1])), sentences, np.log([0.4, 0.35, 0.25, 1]))
    assert found == pytest.approx([0.35 + 2 * 0.25, 0.4 + 0.25, 2 * 0.4 + 0.35, 0])


def test_command_line(cli, write, model):
    lists = write("lists.jsonl", json.dumps(turn(("home home", -1), ("go", -2))) + '\n{"id": "a (b)"}\n')
    assert cli("rescore", lists, "--lm", model, "--to", "trn").stdout == "go (t)\n(a__b_)\n"
    assert cli("rescore", lists, "--lm", model, "--to", "kaldi-text").stdout == "t go\na_(b)\n"
    piped = cli("rescore", "-", "--lm", model, "--lm-weight", 0, stdin=lists.read_text()).stdout
    assert json.loads(piped.splitlines()[0])["hyps"][0]["text"] == "home home"


@pytest.mark.parametrize(
    ("lines", "arguments", "message"),
    [
        ('{"id": 1}\n{"hyps": [{"text": "go", "score": "x"}]}\n', ["--lm", "M"], ":2: the score 'x'"),
        ('{"id": 1}\n\n{"id": \n', ["--lm", "M"], ":3:8: this is not JSON"),
        ('{"hyps": ["GO HOME"]}\n', ["--lm", "M"], "--lower"),
        ("go home\n", ["--lm", "M"], "not N-best lists or lattices"),
        ('{"hyps": ["go"]}\n', ["--lm-weight", 1], "for each --lm"),
        ('{"hyps": ["go"]}\n', ["--with", "M"], "expected a rescorer"),
        ('{"hyps": ["go"]}\n', ["--lm", "M", "--lm-weight", "nan"], "must be a number"),
        ('{"hyps": ["go"]}\n', ["--lm", "M", "--lm", "M", "--lm-weight", 1], "for each --lm"),
        ('{"hyps": ["go"]}\n', ["--lm", "M", "--to", "kaldi-lattice"], "only lattices"),
        ('{"hyps": ["me @ home"]}\n', ["--to", "trn"], "for markup or a comment"),
    ],
)
def test_mistakes_are_named(cli, write, model, lines, arguments, message):
    arguments = [model if one == "M" else one for one in arguments]
    assert message in cli("rescore", write("lists.txt", lines), *arguments, status=1).stderr
