import pytest

import fstlm
from fstlm.grammar.formats import lists
from fstlm.grammar.tree import Choice, Grammar, Reference, Rule, Sequence

PHRASES = ("front desk", "room 101")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tabs.txt", "front desk\t0.75\nroom 101\t0.25"),
        ("first.txt", "0.75\tfront desk\n0.25\troom 101\n"),
        ("srilm.txt", "0.75 front desk\n0.25 room 101\n"),
        ("commas.txt", "# departments\nfront desk, 0.75\nroom 101, 0.25\n"),
        ("semicolons.txt", "front desk;0,75\nroom 101;0,25\n"),
        ("plain.csv", "front desk,0.75\r\n\r\n,\r\nroom 101,0.25\r\n"),
        ("titled.csv", "Departments;;\n;;\nID;Name;Weight\n1;front desk;0,75\n2;room 101;0,25\n"),
        ("totaled.txt", "Departments\n\nfront desk\t0.75\nroom 101\t0.25\nTotal\t1\n"),
        ("swedish.csv", "Avdelningar\n\nNamn;Vikt\nfront desk;0,75\nroom  101;0,25\n"),
        ("percent.tsv", '\ufeffweight\tphrase\n75%\t"front desk"\n25 %\troom\xa0101\n'),
    ],
)
def test_weighted_lists_as_people_save_them(write, name, text):
    assert lists.read_list(write(name, text)) == Choice(PHRASES, (0.75, 0.25))


@pytest.mark.parametrize(
    "phrases",
    [
        ("room 101", "room 102"),
        ("10 downing street", "221 baker street"),
        ("radio 101.5", "radio 98.1"),
        ("1", "2"),
        ("name", "#0", "<eps>", 'the "boss'),
        ("paris, texas", "10,000 maniacs", "yes; no"),
    ],
)
def test_phrases_are_not_mistaken_for_weights_or_headers(write, phrases):
    assert lists.read_list(write("list.txt", "\t\n".join(phrases))) == Choice(phrases)


def test_a_missing_weight_is_one_and_a_label_is_no_weight(write):
    assert lists.read_list(write("list.txt", "a\nb\t3\nc\n")).weights == (1, 3, 1)
    assert lists.read_list(write("list.txt", "a\nb\nc\t3\nd\t2\n")).items == ("a", "b", "c", "d")
    assert lists.read_list(write("list.csv", "name,extension\nspa,12\nbar,40\n")) == Choice(("spa", "bar"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "the list is empty"),
        ("a,1\nb,-2\n", ":2: the weight is negative"),
        ("a,1\nb,2\nc,many\n", ":3: 'many' is not a number"),
        ("a,NaN\nb,2\nc,3\n", ":1: 'NaN' is not a number"),
        ("a,0\nb,0\n", "every weight is zero"),
        ("rome\nparis, texas\n", ":2: the row has more than a phrase and a weight"),
        ("city,people,area\nrome,3,1285\n", "could both be the weights"),
    ],
)
def test_faults_are_explained(write, text, message):
    with pytest.raises(fstlm.FstlmError, match=message):
        lists.read_list(write("list.csv", text))


def test_a_phrase_list_is_a_grammar_that_refuses_mixtures(write):
    grammar = lists.read(
        write("list.txt", "Open the door!\t3\nclose the window\n"), fstlm.Reading(None, True, True)
    )
    door, mixture = fstlm.parse(grammar, ["open the door", "open the window"])
    assert 10 ** door["log10_prob"] == pytest.approx(0.75)
    assert not mixture["accepted"]


def test_bind_defines_or_replaces_a_rule_as_a_slot(write):
    call = Rule(Sequence(("call", Reference("place"), Reference("when"))), public=True)
    grammar = Grammar({"call": call, "when": Rule("now")}, ("call",))
    path = write("places.txt", "front desk\t3\nspa\t1\n")
    bound = lists.bind(grammar, {"place": path, "when": ["later"]})
    (parsed,) = fstlm.parse(bound, ["call front desk later"])
    assert parsed["slots"] == {"place": "front desk", "when": "later"}
    assert 10 ** parsed["log10_prob"] == pytest.approx(0.75)
    assert bound.sources == (str(path),)
    with pytest.raises(fstlm.FstlmError, match="did you mean place"):
        lists.bind(grammar, {"places": path})
