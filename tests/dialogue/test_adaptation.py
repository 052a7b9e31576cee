import json

import numpy as np
import pytest

import fstlm
from fstlm import Corpus, FstlmError
from fstlm.api.coercion import as_turns
from fstlm.dialogue import state_model as model_module
from fstlm.dialogue.components import similar_states
from fstlm.dialogue.utterances import Utterances
from fstlm.dialogue.weighting import folds
from fstlm.grammar.parsing.parser import log10_probs
from fstlm.ngram.protocol import LanguageModel
from tests.ngram.reference import as_dict, assert_normalized, word_log10_prob


def turns(**said):
    return [{"state": state, "ref": text} for state, texts in said.items() for text in texts]


def sentence(model, text):
    return float(model.log10_probs(Corpus.of([text])).sum())


def accepts(network, text):
    return bool(np.isfinite(log10_probs(network, Corpus.of([text])))[0])


@pytest.fixture(scope="module")
def travel(grammars):
    names = ("train.jsonl", "dev.jsonl", "classes", "travel.jsgf")
    return {name.partition(".")[0]: grammars / "travel" / name for name in names}


@pytest.fixture(scope="module")
def words(travel):
    return fstlm.adapt(travel["train"], dev=travel["dev"])


@pytest.fixture(scope="module")
def full(travel):
    return fstlm.adapt(
        travel["train"], dev=travel["dev"], classes=travel["classes"], grammar=travel["travel"]
    )


def test_the_general_model_is_the_trained_one_and_serves_new_states(words, travel):
    trained = fstlm.train(travel["train"])
    assert isinstance(words, LanguageModel) and words.for_state("new") is words.for_state(None)
    assert as_dict(words.general) == as_dict(trained)


def test_listed_ngrams_have_the_mixtures_probability(words):
    blend, model = words.blends["confirm"], words.for_state("confirm")
    tables = [as_dict(part) for part in (words.general, *map(words.parts.get, blend.parts))]
    mixed = as_dict(model)
    assert blend.opening != blend.later
    for ngram in [("<s>", "yes"), ("<s>", "to"), ("yes", "please"), ("<s>", "yes", "</s>"), ("no",)]:
        weights = blend.opening if ngram[:-1] == ("<s>",) else blend.later
        expected = sum(
            weight * 10 ** word_log10_prob(table, ngram[:-1], ngram[-1])
            for weight, table in zip(weights, tables)
        )
        assert 10 ** word_log10_prob(mixed, ngram[:-1], ngram[-1]) == pytest.approx(expected, rel=1e-4)


def test_every_state_is_normalized(words, full):
    for state in words.states:
        assert not fstlm.check(words.for_state(state)) and not fstlm.check(full.for_state(state).ngrams)


@pytest.mark.parametrize("order", [1, 2, 4])
@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell"])
def test_tiny_inputs(order, smoothing):
    model = fstlm.adapt(turns(a=["yes", "yes sir"], b=["no"]), order=order, smoothing=smoothing)
    assert_normalized(model.for_state("a"))
    assert sentence(model.for_state("a"), "yes") > sentence(model.for_state("b"), "yes")
    assert_normalized(fstlm.adapt(turns(a=["yes"]), order=order).for_state("a"))


def test_each_source_of_knowledge_helps_on_turns_that_were_not_tuned_on(travel):
    known = fstlm.train(travel["train"])
    dev = [turn for turn in fstlm.load(travel["dev"]) if not fstlm.score(known, [turn]).oov]
    plain, with_grammar = (fstlm.adapt(travel["train"], grammar=one) for one in (None, travel["travel"]))
    general, adapted, helped = (
        fstlm.score(one, dev).perplexity for one in (plain.general, plain, with_grammar)
    )
    assert helped < adapted < 0.8 * general


def test_dstc2_perplexity_falls_by_14_percent(shared):
    train, dev = (fstlm.load(shared / f"data/dstc2/{name}.jsonl") for name in ("train", "dev"))
    model = fstlm.adapt(train)
    assert fstlm.score(model, dev).perplexity < 0.86 * fstlm.score(model.general, dev).perplexity


def test_weights_follow_dev_as_far_as_it_has_data():
    train = turns(a=["yes"] * 50, b=["no"] * 50)
    none, little, much = (
        fstlm.adapt(train, dev=turns(a=["no"] * count, b=["no"])).blends["a"].opening[1]
        for count in (0, 2, 200)
    )
    assert none > little > 0.4 and much < 0.1


def test_similar_states_are_found_from_the_words():
    said = Utterances.of(
        as_turns(turns(a=["yes", "no"], b=["boston", "no"], c=["yes", "no", "yes"], d=["hi"]))
    )
    assert similar_states(said) == {"a": ["c", "b"], "b": ["a", "c"], "c": ["a", "b"], "d": []}


def test_folds_keep_speakers_apart():
    said = Utterances.of(as_turns([{"ref": "a", "speaker": f"s{row % 10}"} for row in range(100)]))
    pairs = list(folds(said))
    assert sum(len(held_out) for _, held_out in pairs) == 100
    assert all({*training.speakers}.isdisjoint(held_out.speakers) for training, held_out in pairs)


@pytest.mark.parametrize("name", ["words", "full"])
def test_scoring_in_states_and_the_stored_model(name, request, travel, tmp_path, cli):
    model, dev = request.getfixturevalue(name), fstlm.load(travel["dev"])
    dev[0].state, dev[1].state = None, "new"
    expected = [sentence(model.for_state(turn.state), turn.ref) for turn in dev]
    fstlm.save(model, path := tmp_path / "m.fstlm")
    fstlm.save(dev, tmp_path / "dev.jsonl")
    corpus = Corpus.of(turn.ref for turn in dev)
    found = fstlm.load(path).log10_probs_in_states(corpus, [turn.state for turn in dev])
    assert corpus.sum_by_sentence(found) == pytest.approx(expected, abs=1e-4)
    assert fstlm.score(path, dev).sentence_log10_probs == pytest.approx(expected, abs=1e-4)
    lines = cli("score", path, tmp_path / "dev.jsonl", "--sentences").stdout.splitlines()
    assert [json.loads(line)["log10_prob"] for line in lines] == pytest.approx(expected, abs=1e-4)
    assert not len(model.log10_probs_in_states(Corpus.of([]), []))


def test_an_exported_state_scores_alike_in_kenlm(words, tmp_path, cli, library):
    fstlm.save(words, tmp_path / "m.fstlm")
    cli("compile", tmp_path / "m.fstlm", "--state", "request_city", "-o", tmp_path / "city.arpa")
    peer = library("kenlm").Model(str(tmp_path / "city.arpa"))
    for text in ("from boston", "yes zebra please"):
        assert peer.score(text) == pytest.approx(sentence(words.for_state("request_city"), text), abs=1e-3)
    assert (
        "did you mean confirm" in cli("compile", tmp_path / "m.fstlm", "--state", "confrim", status=1).stderr
    )


def test_a_ready_model_is_stored_once(travel, tmp_path):
    rng = np.random.default_rng(0)
    ready = fstlm.train([" ".join(f"w{word}" for word in row) for row in rng.integers(3000, size=(5000, 10))])
    model = fstlm.adapt(travel["train"], general=ready, dev=travel["dev"])
    fstlm.save(ready, tmp_path / "ready.fstlm")
    fstlm.save(model, tmp_path / "adapted.fstlm")
    assert (tmp_path / "adapted.fstlm").stat().st_size < 1.3 * (tmp_path / "ready.fstlm").stat().st_size
    assert fstlm.score(model, ["w1 to boston"], state="request_city").oov == 0
    assert not fstlm.check(model.for_state("confirm"))


def test_a_state_does_not_store_every_word():
    said = [{"state": f"s{row % 3}", "ref": f"word{row} please"} for row in range(6000)]
    model = fstlm.adapt(said, dev=said[:3])
    assert all(len(part.vocabulary) < 3100 for part in model.parts.values())
    assert not fstlm.check(model.for_state("s0")) and fstlm.score(model, said, state="s0").perplexity < 100


def test_only_some_states_stay_in_memory(travel, monkeypatch):
    monkeypatch.setattr(model_module, "_KEPT_NGRAMS", 1)
    model = fstlm.adapt(travel["train"], dev=travel["dev"])
    first, *_, last = map(model.for_state, model.states)
    assert model.for_state(model.states[-1]) is last
    again = model.for_state(model.states[0])
    assert again is not first and as_dict(again) == as_dict(first)


def test_a_fixed_vocabulary():
    model = fstlm.adapt(turns(a=["yes sir"] * 3, b=["no"]), vocab=["yes", "no", "maybe"])
    assert model.for_state("a").vocabulary.words[3:] == ["maybe", "no", "yes"]
    assert_normalized(model.for_state("a"))


def test_grammars_are_given_or_induced(travel, full):
    induced = fstlm.adapt(travel["train"], classes=travel["classes"], dev=travel["dev"])
    assert accepts(induced.grammar_for("request_city"), "anchorage")
    assert not accepts(induced.grammar_for("request_city"), "yes")
    assert [induced.grammar_for(state) for state in ("open", "new", None)] == [None] * 3
    assert accepts(full.grammar_for("open"), "i want to fly to anchorage")
    assert accepts(full.grammar_for(None), "start over")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"turns": [{"state": "a"}]}, "no turn has a transcript"),
        ({"turns": [{"ref": "yes"}]}, "no turn has a state"),
        ({"turns": turns(a=["GO HOME"]), "dev": turns(a=["go home"])}, "--lower"),
        ({"turns": turns(a=["yes"]), "moves": {"a": "b"}}, "give --grammar"),
        ({}, "there are no turns"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(FstlmError, match=message):
        fstlm.adapt(**given)


def test_the_command_does_not_drop_the_states(travel, cli, tmp_path):
    assert "only .fstlm" in cli("adapt", travel["train"], "-o", tmp_path / "m.arpa", status=2).stderr


def test_class_tokens_are_not_spoken():
    model = fstlm.adapt(turns(ask=["to oslo", "to rome"]), classes={"city": ["oslo", "rome"]})
    assert model.spoken_vocabulary.words[3:] == ["oslo", "rome", "to"]
