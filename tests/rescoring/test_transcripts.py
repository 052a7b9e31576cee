"""Ids or words, HTK's labels, sclite's markup, and scripts without spaces."""

import json
import re
import subprocess

import numpy as np
import pytest

import fstlm


@pytest.fixture
def counts(write):
    def errors_and_words(ref, hyp, **settings):
        result = fstlm.wer(write("hyp.txt", hyp), ref=write("ref.txt", ref), **settings)
        return result.errors, result.words

    return errors_and_words


@pytest.fixture
def sclite(program, write):
    """The numbers of right, substituted, deleted and inserted words in each sentence."""

    def run(ref, hyp, *flags):
        inputs = ["-r", write("r.trn", ref), "trn", "-h", write("h.trn", hyp), "trn", "-i", "spu_id"]
        command = [program("sclite"), *inputs, *flags, "-o", "pralign", "stdout"]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return np.array(re.findall(r"#I\) (\d+) (\d+) (\d+) (\d+)", report), int)

    return run


@pytest.mark.parametrize(
    ("ref", "hyp", "expected"),
    [
        ("1001 yes\n", "1001 no\n", (1, 1)),
        ("1001 yes\n2417 no\n", "1001 no\n2417 yes\n", (2, 2)),
        ("1001 yes\n2417 no\n", "2417\n1001\n", (2, 2)),
        ("12 yes\n10 no\n11 no\n", "10 no\n11 no\n12 yet\n", (1, 3)),
        ("utt-a go home\nutt-b stop\n", "utt-b stop\nutt-a go home\n", (0, 3)),
        ("alice go home\nbob stop\n", "stop (bob)\ngo (alice)\n", (1, 3)),
        ("7 go home\n31 stop\n", '{"id": 31, "hyps": ["stop"]}\n{"id": 7, "hyps": ["go"]}\n', (1, 3)),
        ("go home\nstop now\n", "go home\nstop how\n", (1, 4)),
        ("yes\nno\n", "no\nyes\n", (2, 2)),
        ("3rd floor\n2nd floor\n", "3rd floor\n7th floor\n", (1, 4)),
        ("mp3\nr2d2\n", "mp3\nr2\n", (1, 2)),
        ("u7 yes\n", "u7 no\n", (1, 1)),
        ("s1 yes\ns2 no\n", "s2 no\ns1 no\n", (1, 2)),
        ("clip7 yes\nclip12 no\n", "clip7 no\nclip12 no\n", (1, 2)),
        ("go home\nplease go\nstop now\n", "go home\nplease go\nstop how\n", (1, 6)),
    ],
)
def test_ids_are_ids_and_words_are_words(counts, ref, hyp, expected):
    assert counts(ref, hyp) == expected


@pytest.mark.parametrize(
    ("ref", "hyp", "with_ids", "without"),
    [
        ("2 tickets\n5 rooms\n", "2 tickets\n5 brooms\n", (1, 2), (1, 4)),
        ("1001 4 5\n1007 6\n", "1001 4 4\n1007 6\n", (1, 3), (1, 5)),
        ("alice yes\nbob no\n", "bob no\nalice yes\n", (0, 2), (4, 4)),
        ("u1 a\nu2 b\nthree c\n", "u1 a\nu2 b\nu3 c\n", (1, 3), (1, 6)),
        ("2 5\n1 6\n", '{"hyps": ["2 5"]}\n{"hyps": ["1 6"]}\n', (4, 2), (0, 4)),
        ("x-ray please\n", "x-ray peas\n", (1, 1), (1, 2)),
        ("b2 is free\nb5 is taken\n", "b2 is free\nb5 was taken\n", (1, 4), (1, 6)),
        ("mp3 player\na4 paper\n", "mp3 prayer\na4 paper\n", (1, 2), (1, 4)),
        ("covid-19 test\n", "covid-19 rest\n", (1, 1), (1, 2)),
        ("bob\tyes\nann\tno\n", "bob\tno\nann\tno\n", (1, 2), (1, 4)),
        ("ann yes\nbob no\ncy no\n", "ann no\nbob no\ncy no\n", (1, 3), (1, 6)),
        ("ed a\nbo a\ncy a\nal a\ndi a\n", "ed b\nbo a\ncy a\nal a\ndi a\n", (1, 5), (1, 10)),
    ],
)
def test_doubtful_lines_stop_it_and_the_option_settles_them(counts, ref, hyp, with_ids, without):
    with pytest.raises(fstlm.FstlmError, match="--from kaldi-text if they are ids, or --from text"):
        counts(ref, hyp)
    assert (counts(ref, hyp, format="kaldi-text"), counts(ref, hyp, format="text")) == (with_ids, without)


def test_the_option_beats_the_look_and_spares_json(counts, write, cli):
    assert counts("1001 nights\n", "1001 knights\n", format="text") == (1, 2)
    assert counts("1001 nights\n", '{"hyps": ["1001 knights"]}\n', format="text") == (1, 2)
    inputs = write("h", "b2 please (u1)\n"), "--ref", write("r", "b2 peas\n")
    assert json.loads(cli("wer", *inputs, "--ref-from", "text", "--json").stdout)["wer"] == 50


REF_LABELS = '#!MLF!#\n"*/u1.lab"\nturn\nleft\n.\n"*/u2.lab"\ncaf\\303\\251\n\'7\'\n.\n'


def test_master_label_files(write, cli):
    heard = (
        '#!MLF!#\n"out/u2.rec"\n0 5 café -8.5\n5 9 "7" -2\n.\n'
        '"out/u1.rec"\n0 1 sil -3\n1 4 turn -9.1\n4 8 lift -7.0\n///\n0 4 turn -20\n4 8 left -7.0\n.\n'
    )
    result = cli("wer", write("rec.mlf", heard), "--ref", write("ref.mlf", REF_LABELS), "--json")
    figures = json.loads(result.stdout)
    assert (figures["wer"], figures["oracle_wer"], figures["words"]) == (25, 0, 4)
    assert "1 silences and noises are left out (sil)" in result.stderr


def test_a_word_of_the_references_is_no_filler(counts):
    assert counts("go [laugh] (u1)\n", '#!MLF!#\n"*/u1.rec"\nsil\ngo\n[laugh]\n.\n') == (0, 2)


@pytest.mark.parametrize(
    ("hyp", "message"),
    [
        ('#!MLF!#\n"*/u1.rec"\ngo\n', ":2: these labels are never ended"),
        ('#!MLF!#\n"*/u1.rec"\ngo\n"*/u2.rec"\ngo\n.\n', ":2: these labels are never ended"),
        ('#!MLF!#\n"*/u1.rec"\n0 5 g -9.0 go\n.\n', ":3: this is not one label"),
        ('#!MLF!#\n"*" -> "labels"\n', ":2: expected the name of a label file"),
        ("{ a / b (u1)\n", ":1: a { is never closed"),
        ("a } (u1)\n", ":1: this } closes no {"),
        ("{ a / b } " * 9 + "(u1)\n", ":1: the hypothesis can be read in over 256 ways"),
    ],
)
def test_mistakes_are_named(counts, hyp, message):
    with pytest.raises(fstlm.FstlmError, match=re.escape(message)):
        counts(REF_LABELS, hyp)


MARKED = (
    ";; a comment (s_0)\n{ to / two } go (s_1)\ni (uh) want it (s_2)\nso { um / @ } yes @ (s_3)\n"
    "{all right/alright} and/or { b / { c / d } f } (s_4)\n(uh) { oh / @ } no (s_5)\n"
)
PLAIN = "two go (s_1)\ni want it (s_2)\nso yes (s_3)\nall right and/or d f (s_4)\nuh oh { know / no } (s_5)\n"


@pytest.mark.parametrize(("flags", "expected"), [([], (2, 16)), (["-D"], (0, 16))])
def test_markup_by_hand_and_by_sclite(counts, sclite, flags, expected):
    assert counts(MARKED, PLAIN, optional_words=bool(flags)) == expected
    theirs = sclite(MARKED, PLAIN, *flags)
    assert (theirs[:, 1:].sum(), theirs[:, :3].sum()) == expected


@pytest.mark.parametrize("flags", [[], ["-D"]])
def test_random_markup_scores_as_in_sclite(sclite, write, flags):
    rng, words = np.random.default_rng(0), [f"w{number}" for number in range(50)]
    ref = hyp = ""
    for number in range(300):
        for _ in range(rng.integers(1, 7)):
            a, b, c, other = rng.choice(words, 4, replace=False)
            written, *readings = [
                [a, a],
                [f"({a})", a, ""],
                [f"{{ {a} / @ }}", a, ""],
                [f"{{ {a} {b} / {c} }}", f"{a} {b}", c],
            ][rng.integers(4)]
            ref, hyp = f"{ref}{written} ", f"{hyp}{other if rng.random() < 0.1 else rng.choice(readings)} "
        ref, hyp = f"{ref}(s_{number})\n", f"{hyp}(s_{number})\n"
    theirs = sclite(ref, hyp, *flags)
    ours = fstlm.wer(write("h.trn", hyp), ref=write("r.trn", ref), optional_words=bool(flags)).scored
    assert ours.errors.tolist() == theirs[:, 1:].sum(axis=1).tolist()
    assert ours.words.tolist() == theirs[:, :3].sum(axis=1).tolist()


def test_each_system_and_each_hypothesis_gets_its_nearest_reading(write):
    ref = write("ref.trn", "{ all right / alright } then (1)\n")
    result = fstlm.wer([{"id": 1, "hyps": ["all right the", "alright then"]}], ["alright the"], ref=ref)
    assert (result.words, result.other.words, result.oracle_wer) == (3, 2, 0)
    assert result.comparison.difference == pytest.approx(100 / 2 - 100 / 3)


@pytest.mark.parametrize(
    ("ref", "hyp", "unit", "expected"),
    [
        ("请关掉厨房的灯", "请关掉出房的灯", "mixed", (1, 7)),
        ("请 关掉 厨房 的 灯", "请关掉厨房的灯", "mixed", (0, 7)),
        ("请 关掉 厨房 的 灯", "请 关掉 出房 的 灯", "word", (1, 5)),
        ("播放 jazz音乐 <unk>", "播放chess 音乐", "mixed", (2, 6)),
        ("でんきをけして", "てんきをけして", "mixed", (1, 7)),
        ("เปิดไฟ", "ปิดไฟ", "mixed", (1, 6)),
        ("불 켜줘", "불 꺼줘", "mixed", (1, 2)),
        ("to café", "two cafe", "character", (2, 6)),
    ],
)
def test_units(ref, hyp, unit, expected):
    result = fstlm.wer([hyp, ""], ref=[ref, ""], unit=unit)
    assert (result.errors, result.words) == expected
    assert result.cer == (result.wer if unit == "character" else None)


@pytest.mark.parametrize(("unit", "flags"), [("mixed", ["-c", "NOASCII"]), ("character", ["-c"])])
def test_characters_are_counted_as_by_sclite(counts, sclite, unit, flags):
    ref, hyp = "请打开 the { 厨房 / 卧室 } 的灯 ok吗 (s_1)\n", "请打开 the卧式的灯 okay (s_1)\n"
    theirs = sclite(ref, hyp, "-e", "utf-8", *flags)
    assert counts(ref, hyp, unit=unit) == (theirs[:, 1:].sum(), theirs[:, :3].sum())


def test_the_report_names_the_unit(write, cli):
    inputs = write("h", "kitten\n"), "--ref", write("r", "mitten\n")
    assert re.search(
        r"cer +16.67\n.*unit +character", cli("wer", *inputs, "--unit", "character").stdout, re.S
    )
