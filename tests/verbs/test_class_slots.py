"""Where classes go in grammars, lists and recognizers' files, and what is said when they go nowhere."""

import numpy as np
import pytest

import fstlm
from fstlm import Corpus, FstlmError
from fstlm.ngram.classes.exports import list_members
from fstlm.wfst.matching.epsilon_backoff import path_costs

RADIO = "#JSGF V1.0; grammar radio; public <command> = tune <station> | off;"
STATIONS = "jazz fm\t500\nnews\t500\n"


def members(classes):
    return {token: dict(list_members(token, network)) for token, network in classes.networks.items()}


def scores(model, sentences):
    return fstlm.score(model, sentences).sentence_log10_probs


@pytest.fixture
def radio(write):
    return write("radio.jsgf", RADIO)


@pytest.fixture
def calls():
    return fstlm.train(["call ann", "call bo", "hang up"] * 3, classes={"contact": ["ann", "bo"]})


@pytest.mark.parametrize("weight", [1, 5000])
def test_a_grammars_own_words_are_never_members(cli, write, radio, tmp_path, weight):
    folder = write("all/station.txt", f"{STATIONS}tune\t{weight}\noff\t{weight}\n").parent
    assert dict(fstlm.count(radio, classes=folder).items()) == pytest.approx(
        dict(fstlm.count(["tune $station", "off"]).scaled(0.5).items())
    )
    cli("train", radio, "--classes", folder, "-o", tmp_path / "all.fstlm")
    mine = write("mine/station.txt", "talk\n").parent
    swapped = fstlm.with_classes(tmp_path / "all.fstlm", mine)
    assert scores(swapped, ["tune talk", "off"]) == pytest.approx(np.log10([0.5, 0.5]), abs=0.02)


def test_states_and_phrases_leave_the_command_words_alone():
    stations = {"station": {"jazz fm": 500, "news": 500, "tune": 1, "off": 1}}
    said = ["tune news", "tune jazz fm", "off"] * 8
    turns = [{"state": "main", "ref": text} for text in said]
    assert fstlm.induce(turns, classes=stations).rules["main"].body.items[1] == "off"
    for model in (fstlm.adapt(turns, classes=stations), fstlm.phrases(said, classes=stations, tries=0)):
        assert list(model.tag(Corpus.of(["tune news", "off"]))) == ["tune $station", "off"]
    asked = [{"prompt": "Shall I tune to news?"}, {"prompt": "Shall I tune to jazz FM?"}]
    assert list(fstlm.states(asked, classes=stations).prompts) == ["shall i tune to $station"]


def test_moves_of_a_grammar_keep_its_words(radio):
    model = fstlm.adapt(radio, moves={"all": "command"}, classes={"station": ["news", "tune", "off"]})
    assert {"tune", "off"} <= set(model.general.ngrams.vocabulary.words)
    assert np.isinf(path_costs(model.grammar_for("all"), Corpus.of(["news news"]))[0])


@pytest.mark.parametrize("placeholder", ["<STATION>", "[station]", "@station", "{Station}", "$STATION"])
@pytest.mark.parametrize("name", ["said.list", "said.txt"])
def test_a_placeholder_is_filled(write, name, placeholder):
    model = fstlm.train(write(name, f"tune {placeholder}\noff\n"), classes={"station": ["news", "talk"]})
    assert placeholder not in model.vocabulary
    assert model.log10_prob("tune talk") > model.log10_prob("talk tune") + 1


def test_a_list_with_a_placeholder_shows_its_slots(write):
    source = write("said.list", "tune <station>\noff\n")
    for given in (source, fstlm.compile(source)):
        counts = dict(fstlm.count(given, classes={"station": ["tune", "off"]}).items())
        assert [counts["tune", "$station"], counts["<s>", "off"]] == pytest.approx([0.5, 0.5])


def test_a_list_without_one_is_tagged_as_text(write):
    counts = dict(fstlm.count(write("said.list", "tune news\noff\n"), classes={"station": ["news"]}).items())
    assert counts["tune", "$station"] == pytest.approx(0.5)


def test_a_class_that_no_source_uses(cli, write):
    folder = write("classes/station.txt", STATIONS).parent
    failed = cli("count", write("said.list", "tune <ENTITY>\n"), "--classes", folder, status=1)
    assert "no source uses $station, and no class is named for <ENTITY>" in failed.stderr
    assert (
        "no source uses $station;"
        in cli("count", write("t.txt", "<noise> off\n"), "--classes", folder).stderr
    )


def test_a_rare_phrase_that_the_class_lacks_stays_in_its_rule(write):
    grammar = write("g.jsgf", f"{RADIO} <station> = /99999/ news | /1/ pirate radio;")
    counts = dict(fstlm.count(grammar, classes={"station": ["news", "talk"]}).items())
    assert [counts["tune", "$station"], counts["tune", "pirate"]] == pytest.approx([0.499995, 5e-6], 1e-4)
    unrelated = dict(fstlm.count(grammar, classes={"station": ["talk"]}).items())
    assert unrelated["tune", "$station"] == pytest.approx(0.25)


def test_a_word_that_is_spelled_as_a_class_stays_a_word(write):
    grammar = write("g.jsgf", "#JSGF V1.0; grammar g; public <a> = <food> food;")
    assert ("$food", "food") in dict(fstlm.count(grammar, classes=write("a.classes", "food thai\n")).items())
    assert ("$FOOD", "FOOD") in dict(
        fstlm.count(["THAI FOOD"], classes=write("b.classes", "FOOD THAI\n")).items()
    )


def test_kaldis_nonterminals(cli, write, calls, tmp_path, library):
    symbols = ["<eps>", "call", "hang", "up", "ann", "bo", "<unk>", "#0", "#nonterm:contact"]
    words = write("lang.txt", "".join(f"{symbol} {label}\n" for label, symbol in enumerate(symbols)))
    fstlm.save(calls, tmp_path / "m.fstlm")
    command = "compile", tmp_path / "m.fstlm", "--write-classes", f"{tmp_path}/parts/", "--words", words
    cli(*command, "-o", tmp_path / "G.fst")

    def labels(name):
        fst = library("pynini").Fst.read(str(tmp_path / name))
        return {symbols[arc.ilabel] for state in fst.states() for arc in fst.arcs(state)}

    assert "#nonterm:contact" in labels("G.fst") and labels("parts/contact.fst") == {"ann", "bo"}
    words.write_text(words.read_text().replace("#nonterm:contact", "other"))
    assert "contact" in cli(*command, "-o", tmp_path / "H.fst", status=1).stderr
    assert not (tmp_path / "H.fst").exists()


@pytest.mark.parametrize("content", ["", "\n\n", "# nobody yet\n"])
def test_a_class_with_no_members(cli, write, calls, tmp_path, content):
    fstlm.save(calls, tmp_path / "m.fstlm")
    cli(
        "compile",
        tmp_path / "m.fstlm",
        "--classes",
        write("me/contact.txt", content).parent,
        "-o",
        tmp_path / "me.fstlm",
    )
    model = fstlm.load(tmp_path / "me.fstlm")
    assert scores(model, ["hang up"]) == pytest.approx(scores(calls, ["hang up"]))
    refilled = model.with_members("contact", calls.classes.networks["$contact"])
    assert scores(refilled, ["call bo"]) == pytest.approx(scores(calls, ["call bo"]))
    sample = list(model.sample(500, np.random.default_rng(0)))
    assert len(sample) == 500 and "hang up" in sample and "$contact" not in " ".join(sample)
    assert [finding.severity for finding in model.check()] == ["note"]


@pytest.mark.parametrize(
    ("name", "classes"),
    [("G.fst", None), ("m.arpa", None), ("G.fst", "parts/"), ("m.arpa", "m.classes"), ("m.lmctl", None)],
)
def test_an_empty_class_in_every_export(radio, tmp_path, name, classes):
    model = fstlm.train(radio, ["at home"], classes={"station": [], "place": ["home"]})
    fstlm.save(model, tmp_path / name, write_classes=classes and f"{tmp_path}/{classes}")
    if classes:
        again = fstlm.with_classes(tmp_path / name, tmp_path / classes)
        assert scores(again, ["off"]) == pytest.approx(scores(model, ["off"]), abs=1e-3)
    elif name == "m.lmctl":
        assert "station" not in (tmp_path / name).read_text()
    else:
        assert "off" in (words := fstlm.load(tmp_path / name).vocabulary) and "$station" not in words


def test_lower_on_stored_class_and_state_models(tmp_path):
    classes = {"Contact": {"Ann": 1, "ann": 2, "Bo": 1}}
    turns = [{"state": "Main", "ref": text} for text in ["Call Ann", "Call Bo", "Stop"] * 5]
    turns.append({"state": "End", "ref": "Stop"})
    for model in (
        fstlm.train([turn["ref"] for turn in turns], classes=classes),
        fstlm.adapt(turns, classes=classes),
    ):
        fstlm.save(model, tmp_path / "m.fstlm")
        before, after = (
            model.for_state("Main"),
            fstlm.load(tmp_path / "m.fstlm", lower=True).for_state("Main"),
        )
        assert members(after.classes) == {"$contact": pytest.approx({"ann": 0.75, "bo": 0.25})}
        assert scores(after, ["call bo", "stop"]) == pytest.approx(
            scores(before, ["Call Bo", "Stop"]), abs=1e-3
        )
    lowered = fstlm.load(tmp_path / "m.fstlm", lower=True).grammar_for("Main")
    assert np.isfinite(path_costs(lowered, Corpus.of(["call ann"]))[0])


def test_lower_keeps_a_bare_token_apart_from_its_word(write):
    model = fstlm.with_classes(fstlm.train(["CITY", "which city"]), write("c.classes", "CITY oslo\n"))
    lowered = model.respelled(str.lower)
    assert scores(lowered, ["oslo", "which city"]) == pytest.approx(scores(model, ["oslo", "which city"]))


def test_files_in_a_folder_that_only_look_like_something_else(write, tmp_path):
    write("c/keywords.txt", "alexa\n"), write("c/readmes.txt", "manual\n")
    fstlm.save(["x"], tmp_path / "c/letter.fst")
    assert fstlm.as_classes(tmp_path / "c").tokens == ("$keywords", "$letter", "$readmes")


def test_two_definitions_of_one_class_are_refused(calls):
    with pytest.raises(FstlmError, match="both define"):
        fstlm.as_classes({"week day": ["monday"], "week_day": ["friday"]})
    with pytest.raises(FstlmError, match="both define"):
        fstlm.with_classes(calls, {"Contact": ["cy"], "contact": ["di"]})


def test_a_list_of_phrases_is_no_class_file(write):
    with pytest.raises(FstlmError, match="put a list in a folder"):
        fstlm.as_classes(write("city.txt", "new york\nsan diego\nlos angeles\n"))


def test_a_colon_in_a_probdef_member(write):
    probdef = write("c.probdef", "LMCLASS [time]\n10:30 0.5\nhalf_past:time 0.5\nEND [time]\n")
    assert members(fstlm.as_classes(probdef)) == {"[time]": pytest.approx({"10:30": 0.5, "half past": 0.5})}


def test_classes_are_not_written_among_their_own_lists(write, calls, tmp_path):
    folder = write("classes/contact.txt", "cy\n").parent
    with pytest.raises(FstlmError, match="has these classes already"):
        fstlm.save(calls, tmp_path / "G.fst", write_classes=folder)
    assert [path.name for path in folder.iterdir()] == ["contact.txt"] and not (tmp_path / "G.fst").exists()


def test_a_sharp_class_model_keeps_its_backoff_as_a_word_model(radio):
    model = fstlm.train(radio, classes={"station": ["news", "talk"]}, worth=1e9)
    sentences = ["off off", "tune off", "tune news"]
    assert scores(model.to_word_model(), sentences) == pytest.approx(scores(model, sentences), abs=0.01)
