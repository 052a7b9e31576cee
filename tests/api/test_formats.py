"""How a file's format is told, and files as people really pass them."""

import bz2
import gzip
import lzma
import random
import subprocess
import sys
from pathlib import Path

import pytest

import fstlm
from fstlm.api.formats import format_to_read
from fstlm.text.reading import PLAIN

GRAMMAR_FORMATS = ["jsgf", "htk", "abnf", "grxml", "gsl", "slf", "fsg", "pfsg", "fst", "fst-text"]
SENTENCES = ["go home", "fan on", "fan off"]


@pytest.mark.parametrize(
    "text",
    [
        "1\t2\t3\n4\t5\t6\n",
        "0 1 2\n3\n",
        "intents: good or bad\nyes\n",
        "we use\n.NET (the framework)\n",
        "$5 = five dollars\n",
        "(laughs) yes | no\n(coughs)\n",
        "<s> room 1 </s>\n<s> room 2 </s>\n",
        "<s> room 1\n<s> go home\n",
        '{"laugh"} yes\n',
        "[noise] yes\n",
        "table for two, 7\n",
        "go\thome\nturn\ton\nturn\toff\n",
        "audio\nprompt\nref\n",
        "state, speaker\n",
        "grammar is hard;\n",
        "# one\n// two\nname it\n",
        "<eps>\t0\n<s>\t1\ngo\t2\n",
        "",
    ],
)
def test_a_corpus_is_not_taken_for_anything_else(write, text):
    assert format_to_read(write("corpus.txt", text), PLAIN).name == "text"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("G.txt", "0 1 go go 0.5\n1 2 home home\n2", "fst-text"),
        ("G.txt", "0\t1\t5\t5\n1\t0.5\n", "fst-text"),
        ("g.txt", "( go home |\n  stop )", "htk"),
        ("g.txt", "Genre [jazz rock]\n.Top (play Genre)", "gsl"),
        ("c.txt", "a\t2\na </s>\t2\n", "counts"),
        ("c.txt", "<s> 2\n<s> a 2\n", "counts"),
        ("l.txt", "go home\t2\nstop\t1", "list"),
        ("turns", "id,state,ref\n1,ask,yes\n", "turns"),
        ("turns", '[\n {"id": 1}\n]', "turns"),
        ("t.csv", "id;hyps\n1;yes|no\n", "turns"),
        ("t.csv", "ref\nyes\n", "turns"),
        ("inputs.csv", "video\naudio\nprompt\n", "list"),
        ("inputs.csv", "audio,3\nvideo,1\n", "list"),
    ],
)
def test_another_format_is_not_taken_for_a_corpus(write, name, text, expected):
    assert format_to_read(write(name, text), PLAIN).name == expected


@pytest.mark.parametrize("to", [*GRAMMAR_FORMATS, "arpa", "fstlm", "counts"])
def test_what_we_write_is_known_without_an_extension(tmp_path, grammars, to):
    made = {"arpa": fstlm.train, "fstlm": fstlm.train, "counts": fstlm.count}.get(to, fstlm.load)
    fstlm.save(made(grammars / "travel/classes/time.jsgf"), tmp_path / "saved", to)
    assert format_to_read(tmp_path / "saved", PLAIN).name == to


@pytest.mark.parametrize(
    ("start", "named"),
    [
        (b"mmap lm http://kheafield.com/code format version 5\n\0", "KenLM binary"),
        (b"PK\3\4", "zip archive"),
    ],
)
@pytest.mark.parametrize("name", ["model.lm.bin", "model.arpa"])
def test_other_programs_binary_files_are_named(write, name, start, named):
    with pytest.raises(fstlm.FstlmError, match=named):
        fstlm.load(write(name, start + bytes(40)))


def shell(command, folder):
    command = command.replace("fstlm ", f"{Path(sys.executable).with_name('fstlm')} ")
    return subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_large_compressed_model_is_recognized_in_a_pipe(tmp_path, write, cli, compress):
    rng = random.Random(0)
    fstlm.save(fstlm.train([rng.randbytes(30).hex() for _ in range(3000)], order=1), tmp_path / "m.arpa")
    packed = compress((tmp_path / "m.arpa").read_bytes())
    assert cli("info", "-", stdin=packed).output == cli("info", tmp_path / "m.arpa").output
    assert "cut short" in cli("info", "-", stdin=packed[:200], status=1).output


def test_process_substitution_and_paths_with_spaces(tmp_path, write):
    write("my text.txt", "\n".join(SENTENCES))
    piped = shell(
        "fstlm score <(fstlm train <(gzip <'my text.txt') -o - --to fstlm) - <'my text.txt'", tmp_path
    )
    plain = shell(
        "fstlm train 'my text.txt' -o 'a b/m.fstlm' && fstlm score 'a b/m.fstlm' 'my text.txt'", tmp_path
    )
    assert piped.stdout == plain.stdout != ""


@pytest.mark.parametrize(
    "name", ["e.txt", "e.arpa", "e.counts", "e.jsonl", "e.csv", "e.fst", "e.fstlm", "e.jsgf", ""]
)
def test_an_empty_file_or_a_folder_trains_nothing(tmp_path, write, cli, name):
    cli("train", write(name, "") if name else tmp_path, "-o", tmp_path / "m.arpa", status=1)
    assert not (tmp_path / "m.arpa").exists()


@pytest.mark.parametrize(
    "listed",
    [
        "fan\ngo\non",
        "fan\t3\ngo\t1\non\t7\n",
        "fan\t3\ngo\t0\non\t7\n",
        "fan 0\ngo 1\non 2\n",
        "fan\t0\ngo\t1\non\t2\n",
        "<eps>\t0\nfan\t1\ngo\t2\non\t3\n#0\t4\n<s>\t5\n</s>\t6\n",
        "fan 3\n\ngo 1\non 7\n\n",
    ],
)
def test_a_vocabulary_as_other_tools_list_it(write, listed):
    assert fstlm.train(SENTENCES, vocab=write("words.txt", listed)).vocabulary.words[3:] == [
        "fan",
        "go",
        "on",
    ]


def test_an_empty_vocabulary_is_refused(write):
    with pytest.raises(fstlm.FstlmError, match="no words"):
        fstlm.train(SENTENCES, vocab=write("words.txt", "\n"))


def test_an_upper_case_grammar_with_lower_case_text(write, cli):
    grammar, text = write("g.ebnf", "( GO HOME | FAN ON )"), write("t.txt", "go home\n")
    assert "--lower" in cli("parse", grammar, text, status=1).output
    assert '"accepted": true' in cli("parse", grammar, text, "--lower").output


@pytest.mark.parametrize("word", ["<eps>", "#0", "#1", "!NULL", "NULL", "!ENTER", "<UNK>", "\\end\\", "7"])
@pytest.mark.parametrize("to", GRAMMAR_FORMATS)
def test_a_special_word_in_a_grammar_survives_or_is_refused(tmp_path, word, to):
    sentences = [f"say {word} now", "stop"]
    try:
        fstlm.save(sentences, tmp_path / "saved", to)
    except fstlm.FstlmError as error:
        assert word in str(error)
        assert not (tmp_path / "saved").exists()
    else:
        assert sorted(fstlm.enumerate(fstlm.load(tmp_path / "saved", to))) == sentences


@pytest.mark.parametrize("word", ["<eps>", "#0", "!NULL", "<unk>", "!ENTER", "<UNK>", "\\end\\", "7"])
@pytest.mark.parametrize("to", ["arpa", "fstlm", "fst", "fst-text"])
def test_a_special_word_in_a_model_survives_or_is_refused(tmp_path, word, to):
    sentences = [f"say {word} now", word, "stop"]
    model = fstlm.train(sentences)
    try:
        fstlm.save(model, tmp_path / "saved", to)
    except fstlm.FstlmError as error:
        assert word in str(error)
    else:
        again = fstlm.score(tmp_path / "saved", sentences)
        assert again.log10_prob == pytest.approx(fstlm.score(model, sentences).log10_prob, abs=1e-4)


def test_a_models_network_parses_with_exact_backoff_and_no_wildcard(tmp_path):
    model = fstlm.train(SENTENCES)
    fstlm.save(model, tmp_path / "G.fst")
    known, unknown = fstlm.parse(tmp_path / "G.fst", ["go on", "go zzz"])
    assert known["log10_prob"] == pytest.approx(fstlm.score(model, ["go on"]).log10_prob, abs=1e-5)
    assert not unknown["accepted"]
    assert fstlm.coverage(tmp_path / "G.fst", ["go on", "go zzz"]).covered == 1


def test_a_model_is_checked_against_a_dictionary(write):
    dictionary = write("d.dict", "go G OW\nhome HH OW M\nfan F AE N\n")
    (finding,) = fstlm.check(fstlm.train(SENTENCES), dictionary=dictionary)
    assert finding.severity == "error"
    assert finding.problem.cause.endswith(": off on")


def test_turns_may_be_one_json_array(write):
    turns = fstlm.load(write("t.json", '[\n  {"ref": "yes"},\n  {"id": "b", "ref": "no"}\n]'))
    assert [(turn.id, turn.ref) for turn in turns] == [(1, "yes"), ("b", "no")]


def test_a_hypothesis_without_a_score_does_not_beat_those_with_one(write):
    with pytest.raises(fstlm.FstlmError, match=":1: some hypotheses have a score"):
        fstlm.load(write("t.jsonl", '{"hyps": [{"text": "a", "score": -1}, {"text": "b", "score": null}]}'))


LINES = ["go home now", "turn it on; or off", "go home now", "stop the fan", "turn it up", "go to sleep"]


def table(header, row, labels=(0, 1, 2, 0, 1, 2)):
    return header + "".join(
        row.format(line, label, n) + "\n" for n, (line, label) in enumerate(zip(LINES, labels))
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", table("text\n", "{}")),
        ("t.csv", table("Sentence\r\n", '"{}"')),
        ("t.tsv", table("", '"{}"')),
        ("t.csv", table(",text\n", "{2},{0}")),
        ("t.csv", table("text,label\n", "{},{}")),
        ("t.tsv", table("intent\tutterance\n", "kind{1}\t{0}")),
        ("t.txt", table("sentence\tlabel\n", "{}\t{}")),
        ("t.txt", table("sentence\tintent\n", "{}\tkind{}")),
    ],
)
def test_a_table_without_weights_trains_as_its_lines_do(write, cli, name, text):
    expected = cli("train", write("lines.txt", "\n".join(LINES)), "-o", "-").stdout
    assert cli("train", write(name, text), "-o", "-").stdout == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("", "{}\t{}"), "weights or labels"),
        (table("", "{1}\t{0}"), "weights or labels"),
        (table("", "{}, {}").replace(";", ""), "weights or labels"),
        (table("", "{}\t{}", (1, 2, 3, 1, 2, 3)), "weights or labels"),
        (table("", "{}\t{}", (0, 4, 4, 0, 0, 4)), "weights or labels"),
        (table("", "{2}\t{0}"), "or row numbers"),
        (table("", "{}\t{}", (-1, 1, 1, -1, 1, 1)), "name the column label"),
        (table("", "{}\tkind{}"), "phrase<TAB>label; if the tabs are spaces, give --from text"),
    ],
)
def test_a_labeled_corpus_is_not_guessed_at(write, cli, text, message):
    assert message in cli("train", write("t.txt", text), "-o", "-", status=1).output


@pytest.mark.parametrize(("header", "options"), [("", ["--from", "list"]), ("phrase\tweight\n", [])])
def test_an_option_or_a_header_says_that_numbers_are_weights(write, cli, header, options):
    result = cli("count", write("t.txt", table(header, "{}\t{}")), "--order", 1, *options)
    assert float(dict(line.split("\t") for line in result.stdout.splitlines())["sleep"]) == pytest.approx(
        2 / 6
    )


@pytest.mark.parametrize(
    "text", ["go\t3\nstop it\n", "go, 3\nstop it, 1\n", "3\tgo\n1\tstop it\n", "0.75 go\n0.25 stop it\n"]
)
def test_all_commands_see_the_same_weights(write, text):
    path = write("l.txt", text)
    assert dict(fstlm.count(path, order=1).items())["go",] == pytest.approx(0.75)
    assert 10 ** next(iter(fstlm.parse(path, ["go"])))["log10_prob"] == pytest.approx(0.75)


def test_a_rule_takes_several_lists(write, cli):
    lists = [f"--list=p={write(name, text)}" for name, text in (("a.txt", "spa"), ("b.txt", "bar"))]
    assert sorted(cli("enumerate", write("g.jsgf", "public <g> = <p>;"), *lists).stdout.split()) == [
        "bar",
        "spa",
    ]
