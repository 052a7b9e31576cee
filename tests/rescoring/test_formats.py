import gzip
import math

import pytest

import fstlm
from fstlm.rescoring.formats.nbest_files import ListsFile, format_of

LN_10, BYTELOG = math.log(10), 1024 * math.log(1.0001)


def read_lists(path, **settings):
    return ListsFile(path, **settings).turns()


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
        ("u-1 go\nu-1 stop\n", "u-1 1\n", "text:2: the key u-1 is used twice"),
        ("u-1 go\n", "u-1 1\nu-1 2\n", "ac_cost:2: the key u-1 has two costs"),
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
        ("1 2 3 4\n", None),
        ("{ a / b } c (u1)\n", None),
    ],
)
def test_formats_are_told_by_content(write, text, format):
    assert format_of(write("results", text)) == format


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("-20 0 2 go home\n-30 0 1 go\n", -20 * LN_10),
        ("-20.5 0.0 2 go home\n", -20.5 * LN_10),
        ("0 -3 2 go home\n", -3 * LN_10),
        ("0 0 2 go home\n", 0),
        ("12 0 2 go home\n", 12 * LN_10),
        ("(-100) go home\n(-200) go\n", -100 * BYTELOG),
        ("(-9) go ( st: 0 et: 1 g: 0 a: -4 ) home ( st: 1 et: 2 g: 0 a: -5 )\n", -9 * BYTELOG),
    ],
)
def test_srilm_lists_with_zero_scores_or_no_header(write, text, score):
    path = write("lists/b", text)
    write("lists/a", "")
    for given in (path, path.parent):
        best = fstlm.rescore(given)[-1].hyps[0]
        assert (best.text, best.score) == ("go home", pytest.approx(score, abs=1e-5))


def test_kaldi_ids_are_not_taken_for_spoken_digits(write, cli):
    words = write("words.txt", "<eps> 0\n" + "".join(f"{digit} {digit + 1}\n" for digit in range(10)))
    lists = write("nbest", "u-1 2 3 4\n")
    assert cli("rescore", lists, "--words", words, "--to", "trn").stdout == "1 2 3 (u)\n"
    assert "--words" in cli("rescore", lists, status=1).stderr


@pytest.mark.parametrize("text", ["u-1 go [noise] sil home\n", "-1 -1 4 <s> go [noise] sil home </s>\n"])
def test_a_word_of_the_model_is_no_filler_and_fillers_are_counted(write, cli, tmp_path, text):
    fstlm.save(fstlm.train(["go [noise] home"]), tmp_path / "m.arpa")
    result = cli("rescore", write("u", text), "--lm", tmp_path / "m.arpa", "--to", "trn")
    assert result.stdout == "go [noise] home (u)\n"
    assert "1 silences and noises are left out (sil)" in result.stderr
    shouted = write("U", text.replace("[noise]", "[NOISE]"))
    assert "[noise]" in cli("rescore", shouted, "--lm", tmp_path / "m.arpa", "--lower").stdout


def test_options_that_do_not_apply_are_not_ignored(write, cli):
    turns = write("t.jsonl", '{"hyps": ["go"]}\n')
    assert "are for Kaldi's" in cli("rescore", turns, "--ac-cost", write("c", ""), status=1).stderr
    assert "--acoustic-scale had no effect" in cli("rescore", turns, "--acoustic-scale", 0.1).stderr
