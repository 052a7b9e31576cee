import json
import re
import subprocess

import numpy as np
import pytest

import fstlm
from fstlm import FstlmError
from fstlm.rescoring import significance


def turn(ref, *hyps, **fields):
    return {"ref": ref, "hyps": list(hyps), **fields}


TURNS = [
    turn("to new york please", "two new york", "to new york", state="city"),  # a substitution, a deletion
    turn("yes", "yes", state="confirm"),
    turn("no", "oh no", "no", state="confirm"),  # an insertion
    turn("", "um"),  # an insertion
    turn("boston", state="city"),  # a deletion
]


def test_counts_by_hand():
    result = fstlm.wer(TURNS)
    assert (result.errors, result.words, result.sentences) == (5, 7, 5)
    assert (result.substitutions, result.deletions, result.insertions) == (1, 2, 2)
    assert (result.wer, result.ser, result.oracle_wer) == pytest.approx((500 / 7, 80, 300 / 7))
    assert {state: rates.wer for state, rates in result.by_state.items()} == {"city": 60, "confirm": 50}


def test_alignments_and_confusions():
    result = fstlm.wer([*TURNS, TURNS[2]])
    first, _, third, *_ = result.alignments()
    assert (first["ref"], first["hyp"]) == (["to", "new", "york", "please"], ["two", "new", "york", None])
    assert (third["ref"], third["hyp"], third["errors"]) == ([None, "no"], ["oh", "no"], 1)
    assert result.confusions(2) == [("", "oh", 2), ("to", "two", 1)]


def test_alignments_keep_the_words_and_show_every_error():
    rng = np.random.default_rng(0)
    refs, hyps = ([" ".join(rng.choice(list("abc"), rng.integers(7))) for _ in range(300)] for _ in "12")
    result = fstlm.wer(hyps, ref=refs)
    shown = 0
    for ref, hyp, record in zip(refs, hyps, result.alignments(), strict=True):
        assert [" ".join(filter(None, record[side])) for side in ("ref", "hyp")] == [ref, hyp]
        shown += sum(said != heard for said, heard in zip(record["ref"], record["hyp"], strict=True))
    assert shown == result.errors


def test_dstc2_agrees_with_sclite(shared, program, write, cli):
    turns = fstlm.load(path := shared / "data/dstc2/test.jsonl")
    ref = write("ref.trn", "".join(f"{one.ref} (s_{row})\n" for row, one in enumerate(turns)))
    hyp = write("hyp.trn", "".join(f"{one.hyps[0].text} (s_{row})\n" for row, one in enumerate(turns)))
    command = [program("sclite"), "-r", ref, "trn", "-h", hyp, "trn", "-i", "spu_id", "-o", "rsum", "stdout"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    sentences, words, _, *errors, wrong = map(int, re.findall(r"\d+", re.search(r"\| Sum .*", report)[0]))
    ours = json.loads(cli("wer", hyp, "--ref", ref, "--json").stdout)
    names = ["sentences", "words", "substitutions", "deletions", "insertions", "errors"]
    assert [ours[name] for name in names] == [sentences, words, *errors]
    assert ours["ser"] == pytest.approx(100 * wrong / sentences)
    result = fstlm.wer(path)
    assert (round(result.wer, 2), round(result.oracle_wer, 2), result.errors) == (24.28, 16.58, errors[-1])


@pytest.mark.parametrize(
    ("ref", "hyp"),
    [
        ("a b\nc\nd e\n", "a x\n\nd e"),
        ("a b\r\nc\r\nd e\r\n\r\n\r\n", "\ufeffa x\n\nd e\n"),
        ("u1 a b\nu2 c\nu3 d e\n", "u3 d e\n\nu1\ta x\nu2\n"),
        ("spk-1 a b\nspk-2 c\nspk-3 d e\n", "spk-1 a x\nspk-3 d e\nspk-9 unasked\n"),
        ("a b (u1)\nc (u2)\nd e (u3)\n", "<s> d e </s> (u3 -512)\n(u2 0)\na x (u1 -77)\n"),
        ("u1 a b\nu2 c\nu3 d e\n", "a x (u1)\nd e (u3)\n"),
        ("a b\nc\nd e\n", '{"hyps": ["a x"]}\n{"hyps": []}\n{"hyps": ["d e"]}\n'),
        (
            '{"id": "u1", "ref": "a b"}\n{"id": "u2", "ref": "c"}\n{"id": "u3", "ref": "d e"}\n',
            "u3 d e\nu1 a x\n",
        ),
    ],
)
def test_transcript_formats(ref, hyp, write):
    result = fstlm.wer(write("hyp.txt", hyp), ref=write("ref.txt", ref))
    assert (result.words, result.substitutions, result.deletions, result.insertions) == (5, 1, 1, 0)


def test_spoken_digits_are_not_ids(write):
    result = fstlm.wer(write("hyp.txt", "1 2\n3 4\n5 6\n"), ref=write("ref.txt", "1 2\n3 4\n7 6\n"))
    assert (result.errors, result.words) == (1, 6)


def test_numbers_in_a_row_are_ids(write):
    result = fstlm.wer(write("hyp.txt", "1 a\n2 b\n3 c\n"), ref=write("ref.txt", "1 a\n2 b\n3 d\n"))
    assert (result.errors, result.words) == (1, 3)


@pytest.mark.parametrize(
    ("ref", "hyp", "message"),
    [
        ("a\nb\nc\n", "a\nb\n", "has 2 sentences, and .* has 3"),
        ("a (u1)\nb (u1)\n", "a (u1)\n", "ref.txt:2: the id u1 is used twice"),
        ("a (u1)\n", "a (v1)\n", "shares no id"),
        ("a (u1)\nb (u2)\nc\n", "a (u1)\n", "ref.txt:3: the line does not end in an id"),
        ("\n", "a\n", "ref.txt: it is empty"),
        ("GO HOME\n", "go home\n", "--lower"),
        ("a\n", '{"ref": "a"}\n', "no hypotheses"),
        ('{"id": 1}\n', '{"id": 1, "hyps": ["a"]}\n', "no references"),
    ],
)
def test_mismatched_files_are_refused(ref, hyp, message, write):
    with pytest.raises(FstlmError, match=message):
        fstlm.wer(write("hyp.txt", hyp), ref=write("ref.txt", ref))


def test_the_bootstrap_is_that_of_drawing_turns():
    rng = np.random.default_rng(1)
    words = rng.integers(1, 9, 400)
    errors = rng.binomial(words, 0.3)
    draws = rng.integers(400, size=(4000, 400))
    expected = np.percentile(100 * errors[draws].sum(axis=1) / words[draws].sum(axis=1), [2.5, 97.5])
    rates = significance.resampled_rates(errors, words, np.arange(400), 0)
    assert significance.interval(rates) == pytest.approx(expected, abs=0.25)


def test_chi_square_agrees_with_scipy():
    from scipy.stats import chi2_contingency

    expected = chi2_contingency([[120, 880], [90, 910]], correction=False)
    assert significance.chi_square(120, 90, 1000) == pytest.approx((expected.statistic, expected.pvalue))


def test_pairing_finds_a_difference_that_the_separate_intervals_hide():
    first = [turn("a b", "x y" if row % 2 else "a b", id=row) for row in range(200)]
    second = [turn("a b", "a y", id=row) if row % 20 == 1 else one for row, one in enumerate(first)]
    result = fstlm.wer(first, second[::-1])
    comparison = result.comparison
    assert result.interval[0] < result.other.wer == 47.5
    assert (comparison.difference, comparison.relative_change) == (-2.5, -5)
    assert (comparison.better_turns, comparison.worse_turns) == (10, 0)
    assert comparison.interval[1] < 0 and comparison.p_value < 0.01 < comparison.chi_square_p_value
    assert fstlm.wer(first, first).comparison.p_value == 1


def test_speakers_widen_the_interval():
    turns = [turn("a", "ab"[row % 2], speaker=f"s{row % 6}") for row in range(600)]
    assert np.ptp(fstlm.wer(turns, by_speaker=True).interval) > 4 * np.ptp(fstlm.wer(turns).interval)
    with pytest.raises(FstlmError, match="two speakers"):
        fstlm.wer(TURNS, by_speaker=True)


def test_systems_must_share_their_references():
    with pytest.raises(FstlmError, match="its references are not those"):
        fstlm.wer([turn("a", "a")], [turn("b", "b")])


def test_meanings_through_a_grammar(write):
    grammar = write("g.jsgf", "#JSGF V1.0; grammar g; public <a> = (yes | yeah) {yes} [now {now}] | no {no};")
    turns = [turn("yes", "yeah"), turn("yes now", "no"), turn("no", "know"), turn("oh no", "no")]
    result = fstlm.wer(turns, grammar=grammar)
    assert (result.concept_error, result.move_error) == pytest.approx((75, 200 / 3))
    assert {name: rates.wer for name, rates in result.by_grammar.items()} == {
        "in_grammar": 100,
        "out_of_grammar": 50,
    }
    turns[-1]["moves"] = ["no"]
    assert fstlm.wer(turns, grammar=grammar).move_error == 50


def test_json_has_the_names_of_the_record_and_no_nan(write, cli):
    path = write("t.jsonl", "".join(json.dumps(one) + "\n" for one in [*TURNS, turn("", "", state="quiet")]))
    text = cli("wer", path, path, "--json", "--confusions", 1).stdout
    figures, result = json.loads(text), fstlm.wer(path)
    assert "NaN" not in text and figures["by_state"]["quiet"]["wer"] is None
    assert all(
        figures[name] == getattr(result, name) for name in ("wer", "ser", "oracle_wer", "errors", "words")
    )
    assert (figures["comparison"]["difference"], figures["confusions"]) == (0, [["to", "two", 1]])
