import csv

import pytest
from pytest import approx

from fstlm.base.errors import FstlmError
from tests.grammar.formats.textual import language, parsed, read, refusal, xml

HEADER = "#ABNF 1.0;\nlanguage en; root $main;\n"
LEFT_OUT = {
    ("test/lang-ruleref.gram", "1"),  # remote files
    ("test/lang-ruleref.grxml", "1"),
    ("test/conformance-5.grxml", "1"),  # optional: a vendor's element
}


def test_w3c_suite(shared):
    folder = shared / "formats/srgs/w3c"
    with open(folder / "expected.tsv", encoding="utf-8") as stream:
        cases = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))

    def passes(case):
        try:
            grammar = read(folder / case["file"])
            if "parallel" in grammar.rules:  # these cases ask for two active rules
                grammar = grammar.rooted_at("main", "parallel")
            accepted = parsed(grammar, case["in"])["accepted"]
        except FstlmError:
            return case["out"] == "REJECT"
        return (
            (not accepted or grammar.remarks) if case["out"] == "REJECT" else accepted and not grammar.remarks
        )

    assert len(cases) > 300
    failed = {(case["file"], case["n"]) for case in cases if not passes(case)}
    assert failed - {("test/conformance-5.grxml", "2")} == LEFT_OUT  # that one parses, with a remark


@pytest.mark.parametrize(
    ("abnf", "grxml", "expected"),
    [
        ("/3/ a | b", '<one-of><item weight="3">a</item><item>b</item></one-of>', {"a": 0.75, "b": 0.25}),
        (
            "go a<1-3 /0.8/>",
            'go <item repeat="1-3" repeat-prob=".8">a</item>',
            {"go a": 0.2, "go a a": 0.16, "go a a a": 0.64},
        ),
        ('"a  b"<2>', '<item repeat="2">"a  b"</item>', {"a b a b": 1}),
        ("a<3->!fr", '<item repeat="3-" xml:lang="fr">a</item>', {"a a a": 0.5, "a a a a": 0.25}),
        ("a $VOID<0> ()", 'a <item repeat="0"><ruleref special="VOID"/></item><item/>', {"a": 1}),
        ('"R&B" /* no */ café', "<token>R&amp;B</token><!-- no --> cafe&#x301;", {"R&B café": 1}),
    ],
)
def test_both_forms_mean_the_same(write, abnf, grxml, expected):
    assert language(write("g.abnf", f"{HEADER}$main = {abnf};"), 4) == approx(expected)
    assert language(write("g.grxml", xml(f'<rule id="main">{grxml}</rule>')), 4) == approx(expected)


def test_tags_and_garbage(write):
    grammar = read(write("g.abnf", HEADER + "$main = {a} $GARBAGE help {!{ out = {b: 1} }!};"))
    assert parsed(grammar, "oh do help")["tags"] == ["a", "out = {b: 1}"]


def test_dtmf(write):
    assert language(write("g.abnf", '#ABNF 1.0;\nmode dtmf; $keys = star 12 pound "*";')) == {"* 1 2 # *": 1}
    assert "not on a telephone's keypad" in refusal(write("g.abnf", "#ABNF 1.0;\nmode dtmf; $keys = one;"))


def test_the_forms_refer_to_each_other_in_a_cycle(write):
    back = '<rule id="main">pong <item repeat="0-1"><ruleref uri="../a.abnf#main"/></item></rule>'
    other = write("sub folder/b.xml", xml(back))
    path = write("a.abnf", HEADER + "public $main = ping $<sub%20folder/b.xml>;")
    assert language(path, 4) == approx({"ping pong": 0.5, "ping pong ping pong": 0.25})
    assert read(path).sources == (str(other),)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a<3000000000>", "3:10: the repeat count is over the limit of 10,000"),
        (f"a<0-{'9' * 5000}>", "3:10: the repeat count is over the limit"),
        ("a<3-2>", "3:10: the repeat runs from 3 down to 2"),
        ("a<1- /1.5/>", "3:10: '1.5' is not a probability"),
        ("a<1- /1/>", "3:10: with probability 1 this repeat never ends"),
        ("a+", "3:10: expected ';', found '+'; write x<1->"),
        ("$<absent.gram>", "3:9: cannot find absent.gram; looked for absent.gram"),
        ("$<builtin:colors>", "3:9: there is no built-in grammar"),
        ("$<https://grammars.invalid/a.gram>", "3:9: https://grammars.invalid/a.gram is not a local file"),
    ],
    ids=lambda value: value[:20],
)
def test_abnf_faults(write, body, message):
    assert refusal(write("g.abnf", f"{HEADER}$main = {body};")).startswith(f"g.abnf:{message}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (xml('\n<rule id="main">R&B</rule>'), "g.grxml:2:20: this is not well-formed XML"),
        (
            xml('\n<rule id="main"><oneof/></rule>'),
            "g.grxml:2:17: <oneof> cannot stand in <rule>; did you mean",
        ),
        (xml('\n<rule id="main"><one-of>a</one-of></rule>'), "g.grxml:2:17: the words 'a' stand directly in"),
        (xml("\n<rule>a</rule>"), "g.grxml:2:1: this <rule> has no id"),
        (
            xml('<rule id="mian">a</rule>'),
            "g.grxml:1:1: the root rule main is not defined; did you mean mian?",
        ),
        ("<html></html>", "g.grxml:1:1: this is not an SRGS grammar"),
    ],
)
def test_xml_faults(write, text, message):
    assert refusal(write("g.grxml", text)).startswith(message)


def test_entities_are_refused_and_a_plain_doctype_is_not_read(write):
    secret = write("secret.txt", "hunter2")
    laughs = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for entities in (laughs, f'<!ENTITY e9 SYSTEM "{secret}">'):
        path = write("g.grxml", f"<!DOCTYPE grammar [{entities}]>" + xml('<rule id="main">&e9;</rule>'))
        assert "XML entities are refused" in refusal(path)
    doctype = f'\n<?xml version="1.0"?><!DOCTYPE grammar SYSTEM "{secret}">'
    assert language(write("g.grxml", doctype + xml('<rule id="main">a</rule>'))) == {"a": 1}
