import subprocess

import pynini
import pytest

import fstlm
from fstlm import FstlmError
from fstlm.text.reading import PLAIN
from fstlm.wfst.formats import fst, fst_text
from fstlm.wfst.network import DisambiguatedNetwork
from tests.wfst.samples import STEEP_BACKOFF, network_of, paths, probabilities, random_arpa, random_network

GO_HOME = network_of([(0, 1, "go", 0.5), (0, 2, "stop", 0.5), (1, 2, "home", 1), (1, 2, "", 0.1)], {2: 1})
THEIRS = "<eps> 0\nstop 1\nhome 2\ngo 3\nno\xa0break 4\n#0 5\n<s> 6\n</s> 7\n"


def labels(path):
    machine = pynini.Fst.read(str(path))
    assert machine.verify()
    return [(arc.ilabel, arc.olabel) for state in machine.states() for arc in machine.arcs(state)]


def test_the_file_is_self_contained(tmp_path):
    fst.write(GO_HOME, tmp_path / "G.fst")
    assert (tmp_path / "words.txt").read_text().split()[:4] == ["<eps>", "0", "#0", "1"]
    (tmp_path / "words.txt").unlink()
    machine = pynini.Fst.read(str(tmp_path / "G.fst"))
    assert set(machine.paths(input_token_type=machine.input_symbols()).istrings()) == {
        "go",
        "go home",
        "stop",
    }
    assert fst.read(tmp_path / "G.fst", PLAIN).outputs is None


def test_the_users_ids_are_followed_and_sorted(write, tmp_path):
    words = write("words.txt", THEIRS)
    fst.write(DisambiguatedNetwork.of(GO_HOME), tmp_path / "G.fst", words)
    assert labels(tmp_path / "G.fst") == [(1, 1), (3, 3), (2, 2), (5, 0)]
    assert words.read_text() == THEIRS
    assert probabilities(fst.read(tmp_path / "G.fst", PLAIN)) == pytest.approx(probabilities(GO_HOME))
    moved = words.rename(tmp_path / "elsewhere.txt")
    assert "go home" in probabilities(fst.read(tmp_path / "G.fst", PLAIN, moved))
    with pytest.raises(FstlmError, match="no symbol table"):
        fst.read(tmp_path / "G.fst", PLAIN)


def test_a_new_table_is_written_and_a_second_run_gives_the_same_file(tmp_path):
    for name in "AB":
        fst.write(GO_HOME, tmp_path / name, tmp_path / "lang" / "w.txt")
    assert (tmp_path / "A").read_bytes() == (tmp_path / "B").read_bytes()
    assert not (tmp_path / "words.txt").exists()


def test_another_words_txt_is_left_alone(write, tmp_path):
    write("words.txt", THEIRS)
    fst.write(GO_HOME, tmp_path / "G.fst")
    assert (tmp_path / "words.txt").read_text() == THEIRS
    assert "go 3" in (tmp_path / "G.words.txt").read_text()


def test_missing_words_are_noted_and_dropped(write, cli, tmp_path):
    words = write("words.txt", THEIRS.replace("home 2\n", ""))
    grammar = write("g.jsgf", "public <a> = stop | go [home];")
    result = cli("compile", grammar, "-o", tmp_path / "G.fst", "--words", words)
    assert "lacks 1 of the 3 words (home)" in result.output
    assert set(probabilities(fst.read(tmp_path / "G.fst", PLAIN))) == {"go", "stop"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (THEIRS.upper(), "in upper case"),
        (THEIRS.replace("#0", "x"), "has no #0"),
        ("<eps> 0\ngo\n", r"words.txt:2: a symbol table"),
        ("<eps> 0\ngo 1\nstop 1\n", "words.txt:3: 'stop' has the id"),
    ],
)
def test_an_unfit_table_is_refused(write, tmp_path, table, message):
    with pytest.raises(FstlmError, match=message):
        fst.write(DisambiguatedNetwork.of(GO_HOME), tmp_path / "G.fst", write("words.txt", table))
    assert not (tmp_path / "G.fst").exists()


@pytest.mark.parametrize("format", [fst, fst_text])
def test_outputs_are_kept(format, tmp_path):
    names = ("", "tag:a b\n100%20", "#0", "<eps>")
    arcs = (GO_HOME.sources, GO_HOME.targets, GO_HOME.words, GO_HOME.costs, GO_HOME.final_costs)
    outputs = GO_HOME.sources * 0 + [1, 2, 0, 3]
    format.write(fstlm.Network(GO_HOME.vocabulary, 0, *arcs, outputs, names), tmp_path / "T")
    found = format.read(tmp_path / "T", PLAIN)
    assert [found.output_names[output] for output in found.outputs] == [names[output] for output in outputs]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3 1 go\n1 2 home 0.5\n2\n", {"go home": [0.5]}),
        ("0 1 go 0.25\n1 1\n", {"go": [1.25]}),
        ("0 1 go go\n1\n", {"go": [0]}),
        ("0 1 3 3\n1 2 5 0 2\n2 3 0 0 Infinity\n2\n3", {"go": [2]}),
        ("0 1 <s> <s>\n1 2 go go\n2 3 </s> </s>\n3\n", {"go": [0]}),
    ],
)
def test_text_forms(write, text, expected):
    write("words.txt", THEIRS)
    assert paths(fst_text.read(write("G.txt", text), PLAIN)) == expected


def test_openfst_programs_agree_on_the_text_form(program, tmp_path):
    network = random_network(4)
    fst_text.write(network, tmp_path / "G.txt")
    tables = ["--isymbols=words.txt", "--osymbols=words.txt"]
    for command in (
        ["fstcompile", "--arc_type=log64", *tables, "G.txt", "A"],
        ["fstconvert", "--fst_type=const", "--fst_align", "A", "B"],
        ["fstprint", "B", "C"],
    ):
        subprocess.run([program(command[0]), *command[1:]], cwd=tmp_path, check=True)
    for format, name in ((fst, "A"), (fst, "B"), (fst_text, "C")):
        assert probabilities(format.read(tmp_path / name, PLAIN)) == pytest.approx(probabilities(network))


@pytest.mark.parametrize("arpa", [STEEP_BACKOFF, random_arpa(0), random_arpa(1)], ids=["steep", "0", "1"])
def test_kaldi_takes_our_g_and_it_equals_kaldis(program, write, tmp_path, arpa):
    def kaldi(name, *arguments):
        return subprocess.run(
            [program(name), *arguments], cwd=tmp_path, capture_output=True, text=True, check=True
        )

    fstlm.save(write("m.arpa", arpa), tmp_path / "G.fst")
    kaldi("arpa2fst", "--disambig-symbol=#0", "--read-symbol-table=words.txt", "m.arpa", "theirs.fst")
    kaldi("fsttablecompose", "theirs.fst", "G.fst", "composed.fst")
    kaldi("fstdeterminizestar", "--use-log=true", "G.fst", "determinized.fst")
    theirs = probabilities(fst.read(tmp_path / "theirs.fst", PLAIN), 3)
    for name in ("G.fst", "determinized.fst"):
        assert probabilities(fst.read(tmp_path / name, PLAIN), 3) == pytest.approx(theirs, rel=2e-3)


@pytest.mark.parametrize("form", [fst, fst_text])
def test_a_table_that_leaves_no_sentence_is_refused(form, write, tmp_path):
    network = network_of([(0, 1, "please", 1), (1, 2, "go", 0.5), (1, 2, "stop", 0.5)], {2: 1})
    with pytest.raises(FstlmError, match=r"\(please\), so no sentence is left"):
        form.write(network, tmp_path / "G", write("words.txt", THEIRS))
    assert not (tmp_path / "G").exists()
