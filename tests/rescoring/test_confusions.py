import math
from collections import Counter

import numpy as np
import pynini
import pytest

import fstlm
from fstlm.rescoring import candidates, transducer
from fstlm.rescoring.candidates import Candidates
from fstlm.rescoring.confusions import learn_confusions
from fstlm.rescoring.evidence import learn_evidence
from fstlm.rescoring.lists import Lists, heaviest
from fstlm.text.corpus import Corpus
from fstlm.verbs.loading import as_turns
from tests.rescoring.calls import calls


def lesson(turns):
    turns = as_turns(turns)
    refs = Corpus.of(turn.ref for turn in turns)
    lists = Lists.of(turns, 1.0, refs.vocabulary)
    states = tuple(sorted({turn.state for turn in turns if turn.state}))
    return lists, refs.in_vocabulary(lists.sentences.vocabulary), states


def rewritten(confusions, text, state=None):
    lists = Lists.of(as_turns([{"state": state, "hyps": [text]}]), 1.0, confusions.vocabulary)
    return Candidates.of(lists, confusions)


def composed(fst, text):
    """Each output of text ∘ fst with its share of the paths' weight."""
    line = pynini.accep(text, arc_type="log", token_type=fst.input_symbols())
    paths = pynini.compose(line, fst).paths(output_token_type=fst.output_symbols())
    weights = Counter()
    for _, output, cost in paths.items():
        weights[output] += math.exp(-float(cost))
    return {output: weight / weights.total() for output, weight in weights.items()}


def test_odds_by_hand():
    turns = [{"ref": ref, "hyps": ["a b"]} for ref in ("a c", "a c", "a c", "a b")]
    rows = [line.split("\t") for line in transducer.table(learn_confusions(*lesson(turns))).splitlines()]
    odds = {tuple(row[:5]): float(row[5]) for row in rows[1:]}
    assert len(odds) == 5
    assert odds["", "b", "", "", "c"] == pytest.approx(0.025 * 3 / 1.2)
    assert odds["a", "b", "</s>", "", "c"] == pytest.approx(0.15 * 3 / 1.2)


@pytest.mark.parametrize("seed", range(4))
def test_candidates_are_the_paths_of_the_exported_transducer(seed, monkeypatch):
    for name, value in (
        ("MOST_NEW", 10**4),
        ("_BEAM", 10**4),
        ("_EDITS_PER_HYPOTHESIS", 999),
        ("_LEAST_SHARE", 0),
    ):
        monkeypatch.setattr(candidates, name, value)
    monkeypatch.setattr(candidates, "MOST_EDITS", 4)
    rng = np.random.default_rng(seed)
    sentences = [" ".join(rng.choice(list("abcd"), rng.integers(4))) for _ in range(40)]
    turns = [{"ref": sentences.pop(), "hyps": [sentences.pop()], "state": state} for state in "xy" * 10]
    confusions = learn_confusions(*lesson(turns))
    for state in ("x", None):
        fst = transducer.transducer(confusions, state).to_fst("log")
        for text in [turn["hyps"][0] for turn in turns[:6]]:
            found = rewritten(confusions, text, state)
            shares = dict(zip(found.sentences, np.exp(found.log_shares)))
            assert shares == pytest.approx(composed(fst, text), rel=1e-3, abs=1e-6)


def test_the_exported_file_is_an_ordinary_fst(tmp_path):
    confusions = learn_confusions(*lesson(calls(200, 0)))
    transducer.export(confusions, tmp_path / "c.fst", "area")
    fst = pynini.arcmap(pynini.Fst.read(str(tmp_path / "c.fst")), map_type="to_log")
    shares = composed(fst, "yes")
    assert max(shares, key=shares.get) == "west"
    with pytest.raises(fstlm.FstlmError, match="did you mean area"):
        transducer.transducer(confusions, "aera")


def test_a_word_that_nobody_heard_can_be_likely():
    given = lesson(calls(400, 0))
    found = rewritten(learn_confusions(*given), "type of food", "food")
    heard, said = (dict(zip(found.sentences, part)) for part in learn_evidence(*given).support(found))
    assert (heard["thai food"], heard["type of food"]) == (1, 3)
    assert said["thai food"] > 1.8 > 1.2 > said["type of food"]


def test_heaviest_rows():
    rng = np.random.default_rng(0)
    owners, weights = rng.integers(9, size=200), np.exp(rng.normal(0, 9, 200))
    by_owner = (sorted(np.flatnonzero(owners == one), key=lambda row: -weights[row]) for one in range(9))
    assert heaviest(owners, weights, 20).tolist() == [row for rows in by_owner for row in rows[:20]]
