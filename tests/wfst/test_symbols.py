"""Ids and words, and the table that lies beside an FST."""

import pynini
import pytest

import fstlm
from fstlm import FstlmError
from fstlm.text.reading import PLAIN
from fstlm.wfst.formats import fst, fst_text, kaldi_lattice, symbol_tables
from fstlm.wfst.network import BackoffNetwork
from tests.wfst.samples import network_of, paths

DIGITS = "<eps> 0\n" + "".join(f"{digit} {digit + 1}\n" for digit in range(10)) + "#0 11\n"
IN_IDS = {
    "lattice": (lambda *given: kaldi_lattice.read(*given)[0].network, "u\n0 1 8 1,1,\n1 2 3 1,1,\n2\n"),
    "fst-text": (fst_text.read, "0 1 8 8\n1 2 3 3\n2\n"),
}


def sentences_by(table, path):
    """As a program that ignores embedded symbols reads it."""
    words = pynini.SymbolTable.read_text(str(table))
    return set(pynini.Fst.read(str(path)).paths(input_token_type=words).istrings())


@pytest.mark.parametrize(("read", "text"), IN_IDS.values(), ids=IN_IDS)
def test_a_named_table_says_that_numbers_are_ids(read, text, write):
    path, words = write("in.txt", text), write("words.txt", DIGITS)
    assert set(paths(read(path, PLAIN, words))) == {"7 2"}
    with pytest.raises(FstlmError, match=r"both as ids and as words.*--words"):
        read(path, PLAIN)
    assert set(paths(read(write("in.txt", text.replace("8", "10")), PLAIN))) == {"9 2"}


def test_our_own_text_of_digit_words_is_never_taken_for_ids(write, tmp_path):
    words, path = write("words.txt", DIGITS), tmp_path / "G.fst.txt"
    fst_text.write(network_of([(0, 1, "7", 1), (1, 2, "2", 1)], {2: 1}), path, words)
    assert set(paths(fst_text.read(path, PLAIN, words))) == set(paths(fst_text.read(path, PLAIN))) == {"7 2"}
    fst_text.write(fstlm.train(["1 2", "2 3"], order=1).to_network(), path, words)
    assert isinstance(fst_text.read(path, PLAIN, words), BackoffNetwork)


def test_a_fourth_field_that_could_be_a_weight_or_an_output_is_refused(write):
    with pytest.raises(FstlmError, match=r"g.txt:1: '1' could be a weight or an output"):
        fst_text.read(write("g.txt", "0 1 one 1\n0 1 two 2\n1\n"), PLAIN)


def test_words_txt_follows_a_changed_grammar_and_keeps_its_ids(cli, write, tmp_path):
    lang = tmp_path / "lang"
    cli("compile", write("g.jsgf", "public <a> = stop | go home;"), "-o", lang / "G.fst")
    (lang / "kept.fst").write_bytes((lang / "G.fst").read_bytes())
    cli("compile", write("g.jsgf", "public <a> = abort | go away | stop;"), "-o", lang / "G.fst")
    assert sentences_by(lang / "words.txt", lang / "G.fst") == {"abort", "go away", "stop"}
    assert sentences_by(lang / "words.txt", lang / "kept.fst") == {"go home", "stop"}
    assert sorted(path.name for path in lang.iterdir()) == ["G.fst", "kept.fst", "words.txt"]


def test_an_outdated_table_does_not_mislead_a_reader(write, tmp_path):
    network, path = network_of([(0, 1, "go", 1), (1, 2, "home", 1)], {2: 1}), tmp_path / "G.fst"
    theirs = write("kaldi/words.txt", "<eps> 0\nhome 3\ngo 4\n")
    fst.write(network, path)
    fst.write(network, path, theirs)
    with pytest.raises(FstlmError, match="different words"):
        fst.read(path, PLAIN)
    (tmp_path / "G.words.txt").unlink()
    theirs = theirs.replace(tmp_path / "words.txt")
    fst.write(network, path)
    fst.write(network, path, theirs)
    assert set(paths(fst.read(path, PLAIN))) == {"go home"}


def test_a_class_takes_kaldis_nonterminal(write, tmp_path):
    words = write("words.txt", "<eps> 0\ncall 1\n#0 2\n#nonterm:contact 3\n")
    fst.write(network_of([(0, 1, "call", 1), (1, 2, "$contact", 1)], {2: 1}), tmp_path / "G.fst", words)
    assert sentences_by(words, tmp_path / "G.fst") == {"call #nonterm:contact"}
    assert set(paths(fst.read(tmp_path / "G.fst", PLAIN))) == {"call $contact"}
    with pytest.raises(FstlmError, match=r"no label for the class \$song; .* #nonterm:song"):
        symbol_tables.require_labels(["$contact", "$song"], words)


def test_a_part_has_the_labels_of_its_whole_whatever_was_there_before(tmp_path):
    whole, part = tmp_path / "lang" / "G.fst", tmp_path / "parts" / "contact.fst"
    fst.write(network_of([(0, 1, "stop", 1)], {1: 1}), whole)
    network = network_of([(0, 1, "call", 1), (1, 2, "mom", 1)], {2: 1})
    fst.write(network, whole)
    fst.write(network, part, part_of=whole)
    for folder in (whole.parent, part.parent):
        assert sentences_by(folder / "words.txt", part) == {"call mom"}
