import math
from collections import Counter

import numpy as np
import pynini
import pytest

import fstlm
from fstlm.api.coercion import as_turns
from fstlm.base.hashing import hash_spans
from fstlm.rescoring import transducer
from fstlm.rescoring.candidates import Candidates
from fstlm.rescoring.confusion_learning import learn_confusions
from fstlm.rescoring.evidence import learn_evidence
from fstlm.rescoring.lists import Lists, heaviest
from fstlm.rescoring.settings import ConfusionSettings
from fstlm.text.corpus import Corpus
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
def test_candidates_are_the_paths_of_the_exported_transducer(seed):
    unpruned = ConfusionSettings(
        most_new=10**4, beam=10**4, edits_per_hypothesis=999, least_share=0, most_edits=4
    )
    rng = np.random.default_rng(seed)
    sentences = [" ".join(rng.choice(list("abcd"), rng.integers(4))) for _ in range(40)]
    turns = [{"ref": sentences.pop(), "hyps": [sentences.pop()], "state": state} for state in "xy" * 10]
    confusions = learn_confusions(*lesson(turns), unpruned)
    for state in ("x", None):
        fst = transducer.transducer(confusions, state).to_fst("log")
        for text in [turn["hyps"][0] for turn in turns[:6]]:
            found = rewritten(confusions, text, state)
            shares = dict(zip(found.sentences, np.exp(found.log_shares)))
            assert shares == pytest.approx(composed(fst, text), rel=1e-3, abs=1e-6)


def test_the_exported_file_is_an_ordinary_fst(tmp_path):
    confusions = learn_confusions(*lesson(calls(200, 0)))
    fstlm.save(transducer.transducer(confusions, "area"), tmp_path / "c.fst")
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


def test_phrases_with_one_hash_stay_apart(monkeypatch):
    def rules():
        confusions = learn_confusions(*lesson(calls(60, 0)))
        found = rewritten(confusions, "i want type of food in the yes", "food")
        shares = sorted(zip(found.sentences, found.log_shares.round(4).tolist()))
        return sorted(transducer.table(confusions).splitlines()), shares

    expected = rules()
    for module in ("fstlm.base.hashing", "fstlm.rescoring.confusions"):
        monkeypatch.setattr(f"{module}.hash_spans", weak_hash)
    assert rules() == expected


def weak_hash(data, starts, lengths, sound=hash_spans):
    """All spans of over eight bytes collide."""
    return np.where(lengths > 8, np.uint64(7), sound(data, starts, lengths))


def test_heaviest_rows():
    rng = np.random.default_rng(0)
    owners, weights = rng.integers(9, size=200), np.exp(rng.normal(0, 9, 200))
    by_owner = (sorted(np.flatnonzero(owners == one), key=lambda row: -weights[row]) for one in range(9))
    assert heaviest(owners, weights, 20).tolist() == [row for rows in by_owner for row in rows[:20]]
