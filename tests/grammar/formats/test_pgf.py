import logging
import math
import random
from collections import Counter
from itertools import islice, product

import pytest

import fstlm
from fstlm.grammar.formats import lists, pgf
from tests.grammar.formats.pgf_files import pgf_file

HOME = {
    "Do": "Verb Thing S",
    "Is": "Thing Quality S",
    "One": "Kind Thing",
    "Many": "Kind Thing",
    "With": "Quality Kind Kind",
    "Lamp": "Kind",
    "Oven": "Kind",
    "Old": "Quality",
    "New": "Quality",
    "Very": "Quality Quality",
    "On": "Verb",
    "Dim": "Verb",
}
# Number agreement, a verb in two parts, a/an, a bound plural, a capital, and variants that overlap unevenly.
ENGLISH = (
    {"S": [0], "Thing": [1, 2], "Kind": [3], "Quality": [4], "Verb": [5]},
    {
        0: [
            ("Do", (5, 6), "0.0 1.0 0.1"),
            ("Do", (5, 1), "0.0 0.1 1.0"),
            ("Do", (5, 2), "0.0 0.1 1.0 too"),
            ("Is", (1, 4), "CAPIT 0.0 is 1.0"),
            ("Is", (2, 4), "CAPIT 0.0 are 1.0"),
        ],
        1: [("One", (3,), "a|an:a,o 0.0")],
        2: [("Many", (3,), "0.0 BIND s")],
        3: [("With", (4, 3), "0.0 1.0"), ("Lamp", (), "lamp"), ("Oven", (), "oven")],
        4: [("Old", (), "old"), ("New", (), "new"), ("Very", (4,), "very 0.0")],
        5: [("On", (), "turn", "on"), ("Dim", (), "dim", "")],
        6: [1, 2],
    },
)
# Its arguments come in another order than the words do.
MOVES = (
    {"S": [0], "Thing": [1], "Kind": [2], "Quality": [3], "Verb": [4]},
    {
        0: [("Do", (4, 1), "request 0.0 1.0"), ("Is", (1, 3), "inform 0.0 1.0")],
        1: [("One", (2,), "0.0"), ("Many", (2,), "all 0.0")],
        2: [("With", (3, 2), "1.0 0.0"), ("Lamp", (), "light"), ("Oven", (), "stove")],
        3: [("Old", (), "age=old"), ("New", (), "age=new"), ("Very", (3,), "0.0")],
        4: [("On", (), "on"), ("Dim", (), "dim")],
    },
)


@pytest.fixture
def runtime(library):
    return library("pgf")


@pytest.fixture
def home(write):
    return write("Test.pgf", pgf_file(HOME, {"TestEng": ENGLISH, "TestMoves": MOVES}))


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "fstlm")
    return caplog


def trees(runtime, grammar, category, depth):
    """Every tree to a depth with its probability, if a category's functions are equally likely."""
    functions = grammar.functionsByCat(category)
    for function in functions:
        kinds = [argument[2].cat for argument in grammar.functionType(function).hypos]
        if depth or not kinds:
            for arguments in product(*(list(trees(runtime, grammar, kind, depth - 1)) for kind in kinds)):
                probability = math.prod(share for _, share in arguments) / len(functions)
                yield runtime.Expr(function, [tree for tree, _ in arguments]), probability


def expected(runtime, path, language, depth):
    grammar, found = runtime.readPGF(str(path)), Counter()
    for tree, probability in trees(runtime, grammar, str(grammar.startCat), depth):
        variants = [" ".join(text.split()) for text in grammar.languages[language].linearizeAll(tree)]
        for text in variants:
            found[text] += probability / len(variants)
    return {text: probability / found.total() for text, probability in found.items()}


def probabilities(grammar, **bounds):
    return {
        one["text"]: 10 ** one["log10_prob"] for one in fstlm.enumerate(grammar, probabilities=True, **bounds)
    }


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_agreement_particles_and_joined_tokens_match_the_runtime(runtime, home, depth):
    ours = probabilities(pgf.read(home, depth=depth))
    assert ours == pytest.approx(expected(runtime, home, "TestEng", depth))
    assert {"turn an oven on", "dim lamps too", "A lamp is old", "Ovens are new"} <= ours.keys()


def test_with_no_depth_every_tree_has_its_own_probability(home):
    sentences = [
        "turn an old very new lamp on",
        "Very " + "very " * 30 + "old ovens are new",
        "turn a oven on",
    ]
    long, deep, wrong = fstlm.parse(pgf.read(home), sentences)
    assert 10 ** long["log10_prob"] == pytest.approx(1 / 2**4 / 3**6)
    assert deep["log10_prob"] == pytest.approx(math.log10(1 / 2**2 / 3**35))
    assert not wrong["accepted"]


@pytest.mark.parametrize("seed", range(25))
def test_random_concrete_syntaxes_match_the_runtime(runtime, write, seed):
    rng = random.Random(seed)
    functions = {"Top": "A A S", "Join": "A B A", "Wrap": "B B", "A1": "A", "A2": "A", "B1": "B", "B2": "B"}
    categories = {"S": [0], "A": [1, 2], "B": [3, 4]}
    productions = {number: [] for number in range(5)}
    for name, kind in functions.items():
        *arguments, result = kind.split()
        choices = [f"{place}.{field}" for place in range(len(arguments)) for field in (0, 1)] * 2
        choices += ["ax", "by", "a|an:a", "c BIND d"]
        for numbers in product(*(categories[argument] for argument in arguments)):
            fields = [" ".join(rng.choices(choices, k=rng.randint(1, 3))) for _ in range(1 + (result != "S"))]
            productions[rng.choice(categories[result])].append((name, numbers, *fields))
    path = write("Test.pgf", pgf_file(functions, {"TestEng": (categories, productions)}))
    assert probabilities(pgf.read(path, depth=2)) == pytest.approx(expected(runtime, path, "TestEng", 2))


def test_the_public_grammars_agree_with_the_runtime_both_ways(runtime, shared):
    paths = sorted((shared / "formats/pgf").rglob("*.pgf"))
    assert paths
    for path in paths:
        theirs = runtime.readPGF(str(path))
        for language, syntax in theirs.languages.items():
            assert probabilities(pgf.read(path, language=language, depth=3)) == pytest.approx(
                expected(runtime, path, language, 3)
            )
            ours = pgf.read(path, language=language)
            generated = [tree for _, tree in islice(theirs.generateAll(theirs.startCat), 200)]
            texts = [text for tree in generated for text in syntax.linearizeAll(tree)]
            assert all(one["accepted"] for one in fstlm.parse(ours, texts))
            for sentence in fstlm.sample(ours, 50):
                assert next(syntax.parse(sentence))


def test_a_treebank_gives_each_sentence_its_tree_or_its_moves(runtime, home):
    theirs = runtime.readPGF(str(home))
    for record in fstlm.enumerate(pgf.read(home, language="Eng,tree", depth=3), tags=True):
        (tree,) = record["tags"]
        assert str(runtime.readExpr(tree)) == tree
        assert record["text"] in theirs.languages["TestEng"].linearizeAll(runtime.readExpr(tree))
    (parsed,) = fstlm.parse(pgf.read(home, language="Eng,Moves", depth=3), ["turn an old lamp on"])
    assert parsed["tags"] == ["request on light age=old"]


def test_an_endless_treebank_gives_its_trees_in_pieces(runtime, home):
    english = runtime.readPGF(str(home)).languages["TestEng"]
    for record in fstlm.sample(pgf.read(home, language="Eng,tree"), 100, tags=True):
        assert record["text"] in english.linearizeAll(runtime.readExpr(" ".join(record["tags"])))


def test_a_treebank_keeps_the_probabilities(home):
    plain = probabilities(pgf.read(home, depth=3))
    assert probabilities(pgf.read(home, language="Eng,Moves", depth=3)) == pytest.approx(plain)


def test_categories_and_patterns(runtime, home):
    assert probabilities(pgf.read(home, rule=["Quality"], depth=1)) == pytest.approx(
        {"old": 3 / 8, "new": 3 / 8, "very old": 1 / 8, "very new": 1 / 8}
    )
    assert set(fstlm.enumerate(pgf.read(home, rule=["Is (Many Lamp) (Very ?)", "Dim"], depth=0))) == {
        "Lamps are very old",
        "Lamps are very new",
        "dim",
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rule": ["Qualty"]}, "did you mean Quality"),
        ({"rule": ["Is ? (Vary ?)"]}, "did you mean Very"),
        ({"rule": ["Is Old ?"]}, "Old is not a tree of the category Thing"),
        ({"rule": ["Is (? "]}, "is not a tree"),
        ({"language": "Swe"}, "chooses among TestEng, TestMoves"),
        ({"depth": 1}, "greater --depth"),
    ],
)
def test_wrong_settings_are_explained(runtime, home, settings, message):
    with pytest.raises(fstlm.FstlmError, match=message):
        pgf.read(home, **settings)


def test_probabilities_come_from_the_file_or_from_one_beside_it(write):
    path = write("Test.pgf", pgf_file(HOME, {"TestEng": ENGLISH}, {"On": 0.9, "Dim": 0.1}))
    assert probabilities(pgf.read(path, rule=["Verb"])) == pytest.approx({"turn": 0.9, "dim": 0.1})
    write("Test.probs", "Dim 0.75\n\n")
    assert probabilities(pgf.read(path, rule=["Verb"])) == pytest.approx({"turn": 0.25, "dim": 0.75})
    write("Test.probs", "On 0.5\nDimm 0.5\n")
    with pytest.raises(fstlm.FstlmError, match=r"Test.probs:2: .*did you mean Dim"):
        pgf.read(path)


def one_field_each(write, functions, fields):
    """A grammar without parameters."""
    kinds = {
        name: [word.split(":")[-1].split("/")[0] for word in text.split()] for name, text in functions.items()
    }
    numbers = {
        category: number for number, category in enumerate(sorted({kind[-1] for kind in kinds.values()}))
    }
    productions = {number: [] for number in numbers.values()}
    for name, (*arguments, result) in kinds.items():
        productions[numbers[result]].append(
            (name, [numbers.get(one, -1) for one in arguments], *fields[name])
        )
    categories = {category: [number] for category, number in numbers.items()}
    return write("Test.pgf", pgf_file(functions, {"TestEng": (categories, productions)}))


def test_dependent_types_keep_actions_to_their_devices(write):
    functions = {"Do": "k:Kind Action/k Device/k S", "Light": "Kind", "Fan": "Kind", "The": "k:Kind Device/k"}
    functions |= {"Dim": "Action/Light", "Stop": "k:Kind Action/k"}
    words = {"Do": "1.0 2.0", "Light": "light", "Fan": "fan", "The": "the 0.0", "Dim": "dim", "Stop": "stop"}
    path = one_field_each(write, functions, {name: [text] for name, text in words.items()})
    assert set(fstlm.enumerate(pgf.read(path))) == {"dim the light", "stop the light", "stop the fan"}


def test_a_language_beyond_context_free_rules_is_cut_at_a_depth(write, notes):
    functions = {"Top": "A S", "More": "A A", "End": "A"}
    fields = {"Top": ["0.0 0.1 0.2"], "More": ["a 0.0", "b 0.1", "c 0.2"], "End": ["a", "b", "c"]}
    sentences = set(fstlm.enumerate(pgf.read(one_field_each(write, functions, fields))))
    assert sentences == {" ".join("a" * count + "b" * count + "c" * count) for count in range(1, 13)}
    assert "--depth is 12" in notes.text


def test_endless_words_are_cut_at_a_depth(write, notes):
    functions = {"Top": "D S", "More": "B D D", "End": "B D", "Zero": "B"}
    fields = {"Top": ["0.0"], "More": ["0.0 BIND 1.0"], "End": ["0.0"], "Zero": ["0"]}
    assert list(fstlm.enumerate(pgf.read(one_field_each(write, functions, fields)), limit=3)) == [
        "0",
        "00",
        "000",
    ]
    assert "--depth is" in notes.text


def test_missing_forms_literals_and_lists(write):
    functions = {"Call": "String S", "Go": "City S", "Rome": "City", "Oz": "City"}
    fields = {"Call": ["call 0.0"], "Go": ["to 0.0"], "Rome": ["rome"], "Oz": ["NONE"]}
    grammar = pgf.read(one_field_each(write, functions, fields))
    assert set(fstlm.enumerate(grammar)) == {"call <unk>", "to rome"}
    filled = lists.bind(grammar, {"String": [["ann"]], "City": [["new york"]]})
    assert set(fstlm.enumerate(filled)) == {"call ann", "to new york"}


def test_many_trees_need_few_rules(write):
    functions = {"Top": "W W W W W W S"} | {f"W{number}": "W" for number in range(500)}
    fields = {name: [name.lower()] for name in functions} | {"Top": ["5.0 4.0 3.0 2.0 1.0 0.0"]}
    assert set(pgf.read(one_field_each(write, functions, fields)).rules) == {"S", "W"}


def test_old_and_foreign_files_get_a_message(write):
    with pytest.raises(fstlm.FstlmError, match=r"format 1\.0"):
        pgf.read(write("old.pgf", b"\0\1\0\0\4Food"))
    with pytest.raises(fstlm.FstlmError, match="not a PGF file"):
        pgf.read(write("source.pgf", "abstract Food = {}"))


def test_damage_never_escapes_as_another_exception(home, write):
    data, rng, refused = home.read_bytes(), random.Random(0), 0
    for trial in range(300):
        place = rng.randrange(4, len(data))
        damaged = data[:place] + (bytes([rng.choice([0, 1, 2, 5, 127, 255])]) + data[place + 1 :]) * (
            trial % 5 > 0
        )
        try:
            pgf.read(write("damaged.pgf", damaged), depth=2)
        except fstlm.FstlmError:
            refused += 1
    assert refused >= 60
