import logging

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
        ("a,about 3\nb,2\nc,3\n", ":1: 'about 3' is not a number"),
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
    bound = lists.bind(grammar, {"place": [path], "when": [["later"]]})
    (parsed,) = fstlm.parse(bound, ["call front desk later"])
    assert parsed["slots"] == {"place": "front desk", "when": "later"}
    assert 10 ** parsed["log10_prob"] == pytest.approx(0.75)
    assert bound.sources == (str(path),)
    with pytest.raises(fstlm.FstlmError, match="did you mean place"):
        lists.bind(grammar, {"places": [path]})
    with pytest.raises(fstlm.FstlmError, match="a list can fill call, place, when"):
        lists.bind(grammar, {"zzz": [path]})


def test_several_lists_for_one_name_are_one_list(write):
    grammar = Grammar({"call": Rule(Reference("p"), public=True)}, ("call",))
    paths = [write("a.txt", "spa\t2\nbar\t1\n"), write("b.txt", "gym\n")]
    filled = lists.bind(grammar, {"p": paths})
    assert filled.rules["p"].body.item == Choice(("spa", "bar", "gym"), (2, 1, 1))
    assert filled.sources == tuple(map(str, paths))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pandas.csv", ",city\n0,boston\n1,denver\n2,austin\n"),
        ("filtered.csv", ",city\n17,boston\n3,denver\n40,austin\n"),
        ("series.csv", ",0\n0,boston\n1,denver\n2,austin\n"),
        ("twice.csv", ",Unnamed: 0,city\n0,4,boston\n1,8,denver\n2,9,austin\n"),
        ("again.csv", "Unnamed: 0,city\n4,boston\n8,denver\n9,austin\n"),
        ("reset.csv", "index,city\n0,boston\n1,denver\n2,austin\n"),
        ("tabs.txt", "\tcity\n0\tboston\n1\tdenver\n2\taustin\n"),
        ("two.csv", ",city,state\n0,boston,ma\n1,denver,co\n2,austin,tx\n"),
        ("titled.csv", "Cities\n\n,city\n0.0,boston\n1.0,denver\n2.0,austin\n"),
        ("fenced.csv", "```csv\n,city\n0,boston\n1,denver\n2,austin\n```\n"),
        ("one.csv", "Cities\n\nname\nboston\ndenver\naustin\n"),
        ("exported.csv", "# Exported in May\nname\nboston\ndenver\naustin\n"),
        ("r.csv", '"","city"\n"1","boston"\n"2","denver"\n"3","austin"\n'),
        ("r2.csv", '"";"x"\n"1";"boston"\n"2";"denver"\n"3";"austin"\n'),
        ("r.tsv", "city\n1\tboston\n2\tdenver\n3\taustin\n"),
        ("r.txt", '"city"\n"1" "boston"\n"2" "denver"\n"3" "austin"\n'),
        ("r_again.csv", "X,city\n1,boston\n2,denver\n3,austin\n"),
        ("ids.csv", "id,city,label\nc1,boston,0\nc2,denver,1\nc3,austin,0\n"),
    ],
)
def test_an_index_is_neither_weights_nor_phrases(write, name, text):
    assert lists.read_list(write(name, text)) == Choice(("boston", "denver", "austin"))


def test_an_index_beside_weights_or_numbers(write):
    assert lists.read_list(write("l.csv", ",city,count\n0,rome,3\n1,oslo,1\n")) == Choice(
        ("rome", "oslo"), (3, 1)
    )
    assert lists.read_list(write("l.csv", ",count\nrome,3\noslo,1\n")) == Choice(("rome", "oslo"), (3, 1))
    assert lists.read_list(write("l.csv", ",room\n0,101\n1,102\n")) == Choice(("101", "102"))


@pytest.mark.parametrize(
    "text", ["0,a\n1,b\n2,c\n", "1,a\n2,b\n3,c\n", "a,1\nb,0\nc,1\n", "city,kind\na,0\nb,1\nc,1\n"]
)
def test_numbers_that_may_be_labels_need_a_word_from_the_user(write, text):
    with pytest.raises(fstlm.FstlmError, match=r"could be weights or labels.*--from list"):
        lists.read_list(write("l.csv", text))
    assert len(lists.read(write("l.csv", text)).rules["phrase"].body.weights) == 3


@pytest.mark.parametrize(
    ("name", "text", "note"),
    [
        ("l.csv", "phrase,weight\na,0\nb,0\nc,1\n", "the weight 0 can never be said: 2"),
        ("l.csv", "phrase,weight\na,2\n,5\n", "no words are left out: 1"),
        ("l.csv", "a,2\nb,5\nTotal,7\n", "1 row is left out"),
        ("l.csv", "name,extension,floor\nspa,12,top\n", "columns left out: 2 (extension, floor)"),
        ("l.txt", "# one\na\n# two\n", "comments: 2"),
        ("cities.csv", "city\nrome\n", "'city' is taken as a phrase"),
    ],
)
def test_what_is_left_out_is_counted(write, caplog, name, text, note):
    caplog.set_level(logging.INFO, "fstlm")
    lists.read_list(write(name, text))
    assert note in caplog.text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("phrases.txt", "Play <Song>\nstop <noise>\n"),
        ("phrases.list", "Play <Song>\t1\nstop <noise>\t1\n"),
        ("phrases.csv", "phrase\nPlay <Song>\nstop <noise>\n"),
    ],
)
def test_a_phrase_list_may_hold_slots(write, name, text):
    grammar = fstlm.load(write(name, text), lists={"Song": ["Let it be", "help"]}, lower=True)
    assert set(fstlm.enumerate(grammar)) == {"play let it be", "play help", "stop <noise>"}
    (parse,) = fstlm.parse(grammar, ["play help"])
    assert parse["slots"] == {"Song": "help"}
    assert 10 ** parse["log10_prob"] == pytest.approx(1 / 4)
