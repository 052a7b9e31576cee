import gzip
import math

import pytest

import fstlm
from fstlm.rescoring.formats import format_of, read_lists

LN_10, BYTELOG = math.log(10), 1024 * math.log(1.0001)


def rows(turn):
    return [(hyp.text, hyp.score, hyp.am, hyp.lm) for hyp in turn.hyps]


def test_kaldi_lists_with_their_costs(write):
    text = write("nbest/text", "a-b-2 go <sil> home\na-b-1 go\nc-1\n")
    write("nbest/ac_cost", "a-b-1 100\na-b-2 90\nc-1 5\n")
    write("nbest/lm_cost", "a-b-1 2\na-b-2 4\nc-1 1\n")
    for path in (text, text.parent):
        first, second = read_lists(path, acoustic_scale=0.1)
        assert (first.id, rows(first)) == ("a-b", [("go", -12, -10, -2), ("go home", -13, -9, -4)])
        assert (second.id, rows(second)) == ("c", [("", -1.5, -0.5, -1)])


def test_kaldi_word_ids(write):
    write("words.txt", "<eps> 0\ngo 1\nhome 2\n")
    (turn,) = read_lists(write("words", "u-1 2 1\n"), lm_cost=write("graph", "u-1 3\n"))
    assert rows(turn) == [("home go", -3, None, -3)]


@pytest.mark.parametrize(
    ("text", "costs", "message"),
    [
        ("u-1 go\nu-2 go\n", "u-1 1\n", "text:2: u-2 has no cost"),
        ("u-1 go\nu go\n", "u-1 1\n", "text:2: the key u does not end in a rank"),
        ("u-1 go\n", "\nu-1 nan\n", "ac_cost:2: expected a key and its cost"),
    ],
)
def test_kaldi_mistakes(write, text, costs, message):
    write("ac_cost", costs)
    with pytest.raises(fstlm.FstlmError, match=message):
        read_lists(write("text", text))


def test_the_three_srilm_formats(write):
    write("lists/a.score.gz", gzip.compress(b"-20 -3 2 <s> go -pau- home </s>\n-19 -2 1 go\n"))
    write("lists/b.1.nbest", "NBestList1.0\n(-100) go home\n")
    phone = "g ( st: 0.1 et: 0.2 g: 0 a: -30 )"
    words = f"go ( st: 0.1 et: 0.4 g: -5 a: -60 ) {phone} home ( st: 0.4 et: 0.9 g: -7 a: -28 )"
    folder = write("lists/c", f"NBestList2.0\n(-100) {words}\n").parent
    first, second, third = read_lists(folder)
    assert [first.id, second.id, third.id] == ["a", "b.1", "c"]
    assert rows(first)[1] == pytest.approx(("go home", -23 * LN_10, -20 * LN_10, -3 * LN_10))
    assert rows(second) == [pytest.approx(("go home", -100 * BYTELOG, None, None))]
    assert rows(third) == [pytest.approx(("go home", -100 * BYTELOG, -88 * BYTELOG, -12 * BYTELOG))]


@pytest.mark.parametrize(
    "text", ["-1 -1 1 go\n-1 go home\n", "NBestList1.0\ngo home\n", "NBestList2.0\n(-1) go ( st: 0 )\n"]
)
def test_srilm_mistakes(write, text):
    with pytest.raises(fstlm.FstlmError, match="list:2: this is not a hypothesis"):
        read_lists(write("list", text))


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ('\n{"id": 1}\n', "turns"),
        ("", "turns"),
        ("u-1 go\n", "kaldi"),
        ("u-1\nu-2 go\n", "kaldi"),
        ("u-1 \n0\t1\t5\t1,2,\n1\n", "kaldi-lattice"),
        ("# comment\nVERSION=1.0\nN=2 L=1\n", "slf"),
        ("go home\n", None),
    ],
)
def test_formats_are_told_by_content(write, text, format):
    assert format_of(write("results", text)) == format
