import numpy as np
import pytest

import fstlm
from fstlm import FstlmError
from fstlm.dialogue.moves import chosen_moves, default_moves, matching, rule_name, state_name
from fstlm.grammar.formats.writers.jsgf_writer import _legal_name
from tests.ngram.reference import as_dict, assert_normalized, word_log10_prob

GRAMMAR = """#JSGF V1.0; grammar g;
public <turn> = <yes> | <no> [<play>] | <play>;
<yes> = yes {answer(yes,1)};
<no> = no {deny};
<play> = play {request} (jazz {genre} | it);
<unused> = never {lost};
"""


@pytest.fixture
def grammar(write):
    return fstlm.load(write("g.jsgf", GRAMMAR))


@pytest.mark.parametrize(
    ("move", "sentences"),
    [
        ("yes,no", {"yes", "no"}),
        ("answer(yes,1), no", {"yes", "no"}),
        ("deny+request", {"no play jazz", "no play it"}),
        ("yes,play+genre", {"yes", "play jazz"}),
        (["yes+play", "unused"], {"yes play jazz", "yes play it", "never"}),
    ],
)
def test_moves_by_rules_and_tags(grammar, move, sentences):
    assert set(fstlm.enumerate(chosen_moves(grammar, {"move": move})["move"])) == sentences


def test_a_wrong_move_is_named(grammar):
    with pytest.raises(FstlmError, match="no rule or tag 'reqest'; did you mean request"):
        chosen_moves(grammar, {"move": "deny+reqest"})
    with pytest.raises(FstlmError, match="no sentence carries"):
        chosen_moves(grammar, {"move": "deny+answer(yes,1)"})


def test_the_default_is_each_tag_or_else_each_rule_of_the_root(grammar, write):
    assert list(default_moves(grammar)) == ["answer(yes,1)", "deny", "request", "genre"]
    untagged = write(
        "u.jsgf", "#JSGF V1.0; grammar u; public <t> = <a> | <b> | c <d>; <a> = a; <b> = b; <d> = d;"
    )
    assert fstlm.adapt(untagged).states == ("a", "b")


def test_a_move_is_favored_and_nothing_is_shut_out(write, cli, tmp_path):
    path = tmp_path / "m.fstlm"
    cli(
        "adapt",
        "--grammar",
        write("g.jsgf", GRAMMAR),
        "--move",
        "yes_no=yes,no",
        "--move",
        "unused",
        "-o",
        path,
    )
    model = fstlm.load(path)
    general, yes_no, unused = (
        fstlm.score(model, ["yes", "play jazz", "never"], state=state).sentence_log10_probs
        for state in (None, "yes_no", "unused")
    )
    assert yes_no[0] > general[0] and -3 < yes_no[1] < general[1] and unused[2] > -0.5


def test_weights_at_run_time(grammar):
    model = fstlm.adapt(grammar)
    weighted = model.weighted({"deny": 0.6, "genre": 0.1})
    assert_normalized(weighted)
    assert weighted.trie is model.general.trie
    mixed, *parts = map(as_dict, (weighted, *map(model.for_state, ("deny", "genre", None))))
    for ngram in (("<s>", "no"), ("<s>", "yes"), ("no", "play", "jazz")):
        found, *each = (10 ** word_log10_prob(table, ngram[:-1], ngram[-1]) for table in (mixed, *parts))
        assert found == pytest.approx(np.dot([0.6, 0.1, 0.3], each), rel=1e-4)
    relative, whole = model.weighted({"deny": 3, "genre": 1}), model.weighted({"deny": 0.75, "genre": 0.25})
    assert relative.ngram_log10_probs == pytest.approx(whole.ngram_log10_probs)
    for wrong in ({"denny": 0.5}, {"deny": -1}, {"deny": float("nan")}):
        with pytest.raises(FstlmError, match="deny"):
            model.weighted(wrong)


def test_any_state_name_comes_back_from_its_rule():
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice([*"_:-x2a å<;", "_x20_"], rng.integers(1, 7))) for _ in range(2000)]
    assert [state_name(_legal_name(rule_name(name))) for name in names] == names
    assert [rule_name(name) for name in ("request:food", "request_city")] == ["request__food", "request_city"]


def test_a_rule_is_found_however_its_name_is_written():
    assert matching("expl-conf:food", ["Expl_Conf_Food", "food"]) == "Expl_Conf_Food"
    assert matching("a:b", ["a_b", "a__b"]) == "a__b"
    assert matching("a:b", ["a_b", "a-b"]) is None


def test_a_move_of_a_large_grammar_holds_its_own_words_and_the_common_ones(write):
    moves = " | ".join(
        f"call ({' | '.join(f'n{tag}x{n}' for n in range(1000))}) {{t{tag}}}" for tag in range(4)
    )
    model = fstlm.adapt(grammar=write("g.jsgf", f"#JSGF V1.0; grammar g; public <s> = {moves};"))
    assert max(len(part.vocabulary) for part in model.parts.values()) < 2010
    own, other = (model.for_state("t3").log10_prob(f"call n{tag}x7") for tag in (3, 2))
    assert own > other > -10
    assert model.check() == []
