import json
import re
import subprocess

import numpy as np
import pytest

import fstlm
from fstlm import Corpus, FstlmError
from fstlm.api.classes import as_classes, with_classes
from fstlm.base import workspace
from fstlm.modeling import class_training
from fstlm.ngram.classes.exports import list_members
from fstlm.wfst.matching.epsilon_backoff import path_costs

CALL = """\\data\\
ngram 1=5
ngram 2=4

\\1-grams:
-99 <s> -99
-0.60206 </s>
-0.60206 call -99
-0.60206 home 0
-0.60206 $DEPT -99

\\2-grams:
0 <s> call
-0.30103 call home
-0.30103 call $DEPT
0 $DEPT </s>

\\end\\
"""
ORDER = """#JSGF V1.0; grammar order;
public <order> = i want <food> <polite> | north indian tonight;
<food> = thai | north indian;
<polite> = [please];
"""


def members(classes):
    return {token: dict(list_members(token, network)) for token, network in classes.networks.items()}


def probabilities(model, sentences):
    return 10 ** fstlm.score(model, sentences).sentence_log10_probs


@pytest.fixture
def departments(write):
    return write("dept.classes", "$DEPT 0.75 front desk\n$DEPT 0.25 spa\n")


@pytest.fixture
def call(write, departments):
    return with_classes(write("call.arpa", CALL), departments)


def test_kenlm_126_classes_with_phrases(cli, write, departments, tmp_path):
    arpa, text = write("call.arpa", CALL), "call front desk\ncall spa\ncall $DEPT\n"
    cli("compile", arpa, "--classes", departments, "-o", tmp_path / "call.fstlm")
    for model in ([arpa, "--classes", departments], [tmp_path / "call.fstlm"]):
        lines = cli("score", *model, "--sentences", stdin=text).stdout.splitlines()
        assert [10 ** json.loads(line)["log10_prob"] for line in lines] == pytest.approx(
            [0.375, 0.125, 0.5], 1e-4
        )


def test_the_expanded_fst_and_the_word_arpa_keep_those_values(cli, call, tmp_path, library):
    fstlm.save(call, tmp_path / "call.fstlm")
    cli("compile", tmp_path / "call.fstlm", "-o", tmp_path / "G.fst")
    best = path_costs(fstlm.load(tmp_path / "G.fst"), Corpus.of(["call front desk", "call spa"]))[0]
    assert np.exp(-best) == pytest.approx([0.375, 0.125], 1e-4)
    assert "perplexity on 2,000" in cli("compile", tmp_path / "call.fstlm", "-o", tmp_path / "w.arpa").stderr
    peer = library("kenlm").Model(str(tmp_path / "w.arpa"))
    assert [10 ** peer.score(one) for one in ("call front desk", "call spa")] == pytest.approx(
        [0.375, 0.125], 1e-3
    )


@pytest.mark.parametrize("names", [("m.arpa", "m.classes"), ("m.arpa", "m.probdef"), ("G.fst", "parts/")])
def test_a_model_written_apart_reads_back(call, tmp_path, names):
    model, classes = (f"{tmp_path}/{name}" for name in names)
    fstlm.save(call, model, write_classes=classes)
    assert probabilities(with_classes(model, classes), ["call front desk"]) == pytest.approx([0.375], 1e-4)


def test_the_two_parts_cannot_share_a_file(call, tmp_path):
    with pytest.raises(FstlmError, match="named for both"):
        fstlm.save(call, tmp_path / "m.arpa", write_classes=tmp_path / "m.arpa")


def test_openfst_replaces_the_nonterminals(call, tmp_path):
    import pynini

    fstlm.save(call, tmp_path / "G.fst", write_classes=f"{tmp_path}/parts/")
    root, part = (pynini.Fst.read(str(tmp_path / name)) for name in ("G.fst", "parts/DEPT.fst"))
    symbols = root.output_symbols()
    whole = pynini.replace([(symbols.num_symbols(), root), (symbols.find("$DEPT"), part)], "neither")
    sentence = pynini.compose(whole, pynini.accep("call front desk", token_type=symbols))
    cost = pynini.shortestdistance(sentence, reverse=True)[sentence.start()]
    assert np.exp(-float(cost)) == pytest.approx(0.375, 1e-4)


def test_pocketsphinx_loads_and_uses_the_classes(cli, call, tmp_path, library):
    sphinx = library("pocketsphinx")
    fstlm.save(call, tmp_path / "call.fstlm")
    cmu = sphinx.get_model_path("en-us/cmudict-en-us.dict")
    cli("compile", tmp_path / "call.fstlm", "-o", tmp_path / "call.lmctl", "--dictionary", cmu)
    files = {"lmctl": str(tmp_path / "call.lmctl"), "dict": str(tmp_path / "call.lmctl.dict")}
    decoder = sphinx.Decoder(lm=None, lmname="call", lw=1.0, wip=1.0, **files)
    assert decoder.lookup_word("front_desk:DEPT") == "F R AH N T D EH S K"
    scores = [decoder.get_lm("call").prob([word, "call"]) for word in ("front_desk:DEPT", "spa:DEPT")]
    assert list(map(decoder.logmath.exp, scores)) == pytest.approx([0.375, 0.125], 1e-2)


def test_a_probdef_whose_class_is_named_as_its_member(shared):
    folder = shared / "formats/arpa/pocketsphinx"
    ngrams = fstlm.load(folder / "100.lm.gz")
    model = with_classes(ngrams, folder / "100.probdef")
    assert members(model.classes)["$zero"] == pytest.approx({"oh": 0.7, "zero": 0.3})
    assert probabilities(model, ["a scooby", "a scylla"]) == pytest.approx(
        probabilities(ngrams, ["a scylla"]) * [0.1, 0.4], 1e-3
    )


def test_srilm_lines(write):
    text = "\ufeffN 7\r\n\r\nN 0,5 5 past\r\nCITY\tnew  york \r\nCITY rome\r\nCITY rome"
    assert members(as_classes(write("c.txt", text))) == {
        "N": pytest.approx({"7": 2 / 3, "5 past": 1 / 3}),
        "CITY": pytest.approx({"rome": 2 / 3, "new york": 1 / 3}),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there are no classes"),
        ("A x\nB\n", ":2: a member of B has no words"),
        ("A 0.5\n", ":1: a member of A has no words"),
        ("A -1.2 x\n", ":1: the weight -1.2 is negative"),
        ("A 0 x\n", "the class A is empty"),
        ("<s> x\n", "cannot name a class"),
        ("LMCLASS a\nEND a\n", ":2: the class a is empty"),
        ("LMCLASS a\nx 1\n", "ends before END a"),
        (CALL, "expected classes, but this is a model"),
    ],
)
def test_bad_class_files(write, text, message):
    with pytest.raises(FstlmError, match=re.escape(message)):
        as_classes(write("bad.classes", text))


def test_a_folder_of_lists_and_grammars(write, tmp_path, cli):
    write("c/city.csv", "name;weight\nnew york;1,5\nrome;0,5\n")
    write("c/day of week.jsgf", "#JSGF V1.0; grammar d; public <d> = [monday];")
    write("c/.DS_Store", b"\0\1"), write("c/README.md", "Our classes"), write("c/city.csv~", "old")
    assert members(as_classes(tmp_path / "c")) == {
        "$city": pytest.approx({"new york": 0.75, "rome": 0.25}),
        "$day_of_week": pytest.approx({"monday": 1}),
    }
    write("c/none.txt", "\n"), write("c/old/city.txt", "oslo\n")
    notes = cli("count", write("t.txt", "rome\n"), "--classes", tmp_path / "c").stderr
    assert "3 not read as classes: README.md, city.csv~, old/" in notes and "no members in $none" in notes


def test_tagged_text_gives_the_same_counts(departments):
    plain, tagged = (fstlm.count([one], classes=departments) for one in ("call front desk", "call $DEPT"))
    assert dict(plain.items()) == dict(tagged.items()) == dict(fstlm.count(["call $DEPT"]).items())


def test_a_class_name_that_the_text_uses_as_a_word(write):
    counts = dict(fstlm.count(["thai food"], classes=write("c.classes", "food thai\n")).items())
    assert counts["$food", "food"] == 1


@pytest.mark.parametrize(
    ("setting", "share"), [("auto", 0.75), ("given", 0.75), ("uniform", 0.5), ("learned", 0.1)]
)
def test_member_weights(departments, setting, share):
    model = fstlm.train(
        ["call spa"] * 900 + ["front desk"] * 100, classes=departments, member_weights=setting
    )
    assert members(model.classes)["$DEPT"]["front desk"] == pytest.approx(share, abs=0.07)


def test_a_fixed_vocabulary_is_the_models_vocabulary():
    classes = {"city": ["rome", "new york", "oslo"], "day": ["today"]}
    model = fstlm.train(["to rome now"], classes=classes, vocab=["to rome oslo york"])
    assert model.spoken_vocabulary.words[3:] == ["oslo", "rome", "to", "york"]
    assert members(model.classes) == {"$city": pytest.approx({"rome": 0.5, "oslo": 0.5})}
    with pytest.raises(FstlmError, match="no member of any class"):
        fstlm.train(["to rome"], classes=classes, vocab=["to"])


def test_a_grammars_rules_as_classes(write):
    counts = dict(fstlm.count(write("g.jsgf", ORDER), class_rules=["food", "polite"]).items())
    assert counts["want", "$food", "$polite"] == pytest.approx(0.25)
    assert counts["north", "indian", "tonight"] == pytest.approx(0.5)
    with pytest.raises(FstlmError, match="did you mean food"):
        fstlm.train(write("g.jsgf", ORDER), class_rules=["foods"])


def test_a_grammar_with_outside_classes_loses_no_sentence(write):
    grammar, classes = write("g.jsgf", ORDER), {"food": ["north indian", "polish"]}
    for source, tolerance in ((grammar, 1e-6), (fstlm.compile(grammar), 0.01)):
        counts = dict(fstlm.count(source, classes=classes).items())
        assert [counts["want", "$food"], counts["want", "thai"]] == pytest.approx([0.25, 0.25], abs=tolerance)
    model = fstlm.train(grammar, ["i want polish"], classes=classes, dev=["i want polish please"])
    seen, scrambled = probabilities(model, ["i want polish please", "i want please polish"])
    assert seen > 10 * scrambled


def test_new_members_on_the_command_line(cli, call, write, tmp_path):
    fstlm.save(call, tmp_path / "old.fstlm")
    write("new/dept.txt", "gym\nroom service\n")
    cli("compile", tmp_path / "old.fstlm", "--classes", tmp_path / "new", "-o", tmp_path / "new.fstlm")
    assert probabilities(tmp_path / "new.fstlm", ["call room service"]) == pytest.approx([0.25], 1e-4)
    with pytest.raises(FstlmError, match=r"no token for \$dept"):
        with_classes(fstlm.train(["call home"]), tmp_path / "new")


def test_a_closed_model_allows_part_of_a_member():
    model = fstlm.train(["to rome"], classes={"city": ["rome", "new york"]}, closed=True)
    assert probabilities(model, ["to york"]) > 1e-4


def test_a_grammar_file_gives_its_public_rules_and_a_list_is_refused(write):
    grammar = write("c.jsgf", "#JSGF V1.0; grammar c; public <a> = x <b>; <b> = y; public <c> = z;")
    assert members(as_classes(grammar)) == {"$a": {"x y": 1}, "$c": {"z": 1}}
    with pytest.raises(FstlmError, match="in a folder"):
        as_classes(write("city.csv", "new york,3\nsan diego,1\n"))


def test_an_imported_rule_becomes_the_class_of_its_name(grammars):
    counts = dict(fstlm.count(grammars / "travel/travel.jsgf", classes=grammars / "travel/classes").items())
    assert ("on", "$date") in counts and ("december",) not in counts


def test_classes_in_another_case_stop_training():
    with pytest.raises(FstlmError, match="--lower"):
        fstlm.train(["to rome", "to oslo"], classes={"city": ["ROME", "OSLO"]})


@pytest.mark.parametrize(("size", "most"), [(200, 0.87), (None, 1)])
def test_dstc2_classes_beat_words(shared, size, most):
    folder = shared / "data/dstc2"
    train, classes = (folder / "train.txt").read_text().splitlines(), as_classes(folder / "classes")
    vocab = fstlm.Vocabulary.merge([Corpus.of(train).vocabulary, classes.vocabulary])[0]
    words, classed = (
        fstlm.score(fstlm.train(train[:size], vocab=vocab, classes=given), folder / "test.txt")
        for given in (None, classes)
    )
    assert classed.oov == words.oov and classed.perplexity <= most * words.perplexity


def overlapping_sentences(count):
    words = ["to", "new", "york", "north", "indian", "thai", "food", "north indian", "new york"]
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(words, rng.integers(1, 6))) for _ in range(count)]


OVERLAPPING = {"food": ["thai", "indian", "north indian"], "area": ["north", "new york", "york"]}


def test_blocks_on_disk_give_the_same_model(write, monkeypatch):
    sentences = overlapping_sentences(400)
    path = write("some.txt", "\n".join(sentences[:300]))
    whole = fstlm.train(path, sentences[300:], classes=OVERLAPPING, weights=[1, 2])
    monkeypatch.setattr(class_training, "_BLOCK", 512)
    monkeypatch.setattr(workspace, "_RESERVED", workspace.LEAST_MEMORY)
    monkeypatch.delattr(fstlm.Text, "corpus")
    cut = fstlm.train(path, iter(sentences[300:]), classes=OVERLAPPING, weights=[1, 2], memory="256M")
    assert np.array_equal(cut.ngrams.trie.keys, whole.ngrams.trie.keys)
    assert np.array_equal(cut.ngrams.ngram_log10_probs, whole.ngrams.ngram_log10_probs)
    assert members(cut.classes) == members(whole.classes) != members(as_classes(OVERLAPPING))


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_kaldi_can_determinize_expanded_classes(program, tmp_path, order):
    sentences = overlapping_sentences(60)
    fstlm.save(fstlm.train(sentences, classes=OVERLAPPING, order=order), tmp_path / "G.fst")
    command = [program("fstdeterminizestar"), "--use-log=true", "--max-states=2000", "G.fst", "D.fst"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    before, after = (
        path_costs(fstlm.load(tmp_path / name), Corpus.of(sentences))[1] for name in command[-2:]
    )
    assert np.isfinite(before).all() and after == pytest.approx(before, abs=0.02)
