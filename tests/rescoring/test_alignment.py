import numpy as np

from fstlm.rescoring.alignment import DELETION, INSERTION, SUBSTITUTION, Edits, distances, spell
from fstlm.text.corpus import Corpus


def slow_distance(ref, hyp):
    row = list(range(len(hyp) + 1))
    for count, word in enumerate(ref, 1):
        above, row = row, [count]
        for position, heard in enumerate(hyp):
            row.append(min(row[-1] + 1, above[position + 1] + 1, above[position] + (word != heard)))
    return row[-1]


def test_edits_by_hand():
    refs, hyps = spell(Corpus.of(["a b c d e", "", "x"]), Corpus.of(["a z c e f g", "uh", "x"]))
    assert distances(refs, hyps).tolist() == [4, 1, 0]
    edits = Edits.between(*spell(Corpus.of(["a b c", "a b", ""]), Corpus.of(["a z c", "b", "uh"])))
    assert edits.kinds.tolist() == [SUBSTITUTION, DELETION, INSERTION]
    assert edits.ref_positions.tolist() == [1, 0, 0]


def test_random_pairs_match_the_slow_distance_and_their_runs_mend_them():
    rng = np.random.default_rng(0)
    refs, hyps = (
        [list(rng.choice(list(words), rng.integers(7))) for _ in range(300)] for words in ("abc", "bcd")
    )
    spelled = spell(Corpus.of(map(" ".join, refs)), Corpus.of(map(" ".join, hyps)))
    expected = list(map(slow_distance, refs, hyps))
    assert distances(*spelled).tolist() == expected
    edits = Edits.between(*spelled)
    assert np.bincount(edits.pairs, minlength=300).tolist() == expected
    for pair, ref_start, ref_stop, start, stop in reversed(list(zip(*edits.runs()))):
        hyps[pair][start:stop] = refs[pair][ref_start:ref_stop]
    assert hyps == refs


def test_no_pairs():
    nothing = spell(Corpus.of([]), Corpus.of([]))
    assert len(distances(*nothing)) == len(Edits.between(*nothing).runs()[0]) == 0


def test_word_ids_in_the_range_of_surrogates_stay_apart():
    words = [f"w{number}" for number in range(60_000)]
    refs, hyps = spell(Corpus.of([" ".join(words)]), Corpus.of([" ".join(words[1:])]))
    assert len(refs[0]) == 60_000
    assert distances(refs, hyps).tolist() == [1]
