import json

import pytest

import fstlm
from fstlm import FstlmError

SCRIPTS, LITERALS = "semantics/1.0", "semantics/1.0-literals"


def abnf(rules, tag_format=SCRIPTS, root="main"):
    return f"#ABNF 1.0;\nlanguage en-US;\ntag-format <{tag_format}>;\nroot ${root};\n{rules}"


def meanings(grammar, *sentences):
    grammar = fstlm.loads(grammar) if isinstance(grammar, str) else grammar
    return [parse["meaning"] for parse in fstlm.parse(grammar, list(sentences), evaluate=True)]


@pytest.mark.parametrize(
    ("rules", "sentence", "value"),
    [
        ("$main = green tea | coffee;", "green tea", "green tea"),
        ("$main = sail from $port to $port now; $port = oslo | kiel;", "sail from oslo to kiel now", "kiel"),
        ("$main = $port {out=1} | to $port; $port = oslo {out='OSL'};", "to oslo", "OSL"),
        ("$main = $port {var unused = 1}; $port = oslo;", "oslo", {}),
        ("$main = go {out=2} {out*=3} {out+=1};", "go", 7),
        ("$main = go {out.a=[1, true, null]; out.b=undefined};", "go", {"a": [1, True, None]}),
        ("$main = go {out=undefined};", "go", None),
        ("$main = $a $b {out=[rules.a, rules.latest()]}; $a = x; $b = y;", "x y", ["x", "y"]),
        ("$main = $a $a {out=rules.a}; $a = x | y;", "x y", "y"),
        ("$main = {out=typeof rules.a + typeof rules.latest()} $a; $a = x;", "x", "undefinedundefined"),
        ("$main = $a {out=typeof rules.b}; $a = $b; $b = x;", "x", "undefined"),
        ("$main = [$a] y {out=rules.a || 'none'}; $a = x;", "y", "none"),
        ("$main = $a {out=Object.keys(rules)}; $a = x;", "x", ["a"]),
        ("$main = $a $NULL $GARBAGE z {out=rules.latest()}; $a = x;", "x um z", "x"),
        ("$main = $a {out=[meta.a.text, meta.latest().text]}; $a = x y {out=1};", "x y", ["x y", "x y"]),
        ("$main = a $b; $b = x {out=meta.current().text} y;", "a x y", "x y"),
        ("$main = {var n=0} (x {n++})<1-> {out=n};", "x x x", 3),
        ("$main = {var n=1} $a {out=[n, rules.a]}; $a = x {out=typeof n; var n=5};", "x", [1, "undefined"]),
        ("$main = x {!{ if (true) { out = {a: '}'} } // done }!};", "x", {"a": "}"}),
        ("{var rate=3}; {!{function times(n) {return n*rate}}!}; $main = x {out=times(4)};", "x", 12),
        ("$main = x {out=1} | x $main {out=rules.main+1};", "x x x x", 4),
        ("$main = x {out='x'} | $main y {out='('+rules.main+'y)'};", "x y y", "((xy)y)"),
        (
            "$main = x {out=[]} | {var n=1} open $main shut {out=[rules.main]};",
            "open open x shut shut",
            [[[]]],
        ),
        ("$main = " + "(a " * 60 + "$b {out=rules.b+'!'}" + ")" * 60 + "; $b = b;", "a " * 60 + "b", "b!"),
        ("$main = café {out=meta.current().text.toUpperCase()};", "café", "CAFÉ"),
    ],
)
def test_scripts(rules, sentence, value):
    assert meanings(abnf(rules), sentence) == [value]


def test_the_last_literal_wins_and_a_rule_without_one_takes_the_default():
    rules = r"""$main = $yes | $no; $yes = yes | sure {yes} | you bet {maybe} {yes};
    $no = never {out = "n\u00f6"\t!};"""
    assert meanings(abnf(rules, LITERALS), "yes", "sure", "you bet", "never", "what") == [
        *["yes"] * 3,
        'out = "nö"\t!',
        None,
    ]


def test_an_order_in_xml():
    grammar = """<grammar xmlns="http://www.w3.org/2001/06/grammar" version="1.0" xml:lang="en" root="order"
      tag-format="semantics/1.0"><tag>var usual = "medium";</tag>
    <rule id="order">bring <ruleref uri="#soup"/> and <ruleref uri="#pies"/>
      <tag>out.soup = rules.soup; out.pies = rules.pies;</tag></rule>
    <rule id="soup"><tag>out.size = usual;</tag>
      <item repeat="0-1">large <tag>out.size = "large";</tag></item> soup</rule>
    <rule id="pies">pies with <tag>out = new Array;</tag>
      <ruleref uri="#filling"/><tag>out.push(rules.filling);</tag>
      <item repeat="0-">or <ruleref uri="#filling"/>
        <tag>if (out.length &lt; 9) out.push(rules.filling);</tag></item>
    </rule>
    <rule id="filling"><one-of><item>leek</item><item>spuds<tag>out = "potato";</tag></item></one-of></rule>
    </grammar>"""
    assert meanings(
        grammar, "bring soup and pies with spuds or leek", "bring large soup and pies with leek"
    ) == [
        {"soup": {"size": "medium"}, "pies": ["potato", "leek"]},
        {"soup": {"size": "large"}, "pies": ["leek"]},
    ]


def test_numbers_are_summed_from_their_parts():
    rules = """
    $main = $small thousand {out = 1000 * rules.small} [[and] $small {out += rules.small}] | $small;
    $small = {out = 0} [$unit hundred {out = 100 * rules.unit}] [twenty {out += 20}]
             $unit {out += rules.unit};
    $unit = one {out = 1} | two {out = 2};"""
    assert meanings(abnf(rules), "two hundred twenty one thousand and two", "twenty two") == [221002, 22]


def test_each_file_has_its_own_format_header_and_names(write):
    write("ports.abnf", abnf("public $port = oslo {OSL} | kiel {KEL};", LITERALS, "port"))
    write("size.abnf", abnf("{var unit='kg'}; $size = $n {out=rules.n+unit}; $n = two {out=2};", root="size"))
    rules = """{var unit='t'}; $size = big;
    $main = $size $<size.abnf> {out.weight=rules.latest()} to $<ports.abnf#port>
            {out.port=rules.port; out.said=meta.port.text; out.size=rules.size; out.unit=unit};"""
    assert meanings(write("main.abnf", abnf(rules)), "big two to kiel") == [
        {"weight": "2kg", "port": "KEL", "said": "kiel", "size": "big", "unit": "t"}
    ]


def test_a_sentence_leaves_nothing_to_the_next():
    rules = "{var seen=0}; $main = (a | b) {seen++; Math.n = (Math.n || 0) + 1; out=[seen, Math.n]};"
    assert meanings(abnf(rules), "a", "b", "a") == [[1, 1]] * 3


def test_built_ins_have_their_standard_values():
    rules = """$main = $<builtin:grammar/digits?length=2> {out.code=rules.latest()} $<builtin:grammar/boolean>
    {out.sure=rules.latest(); out.again=rules.digits};"""
    assert meanings(abnf(rules), "oh nine nope") == [{"code": "09", "sure": False, "again": "09"}]


def test_tags_of_other_formats_are_literals():
    grammar = fstlm.loads("public <a> = spin {while(1);} | on <day>;", lists={"day": "builtin:date"})
    assert meanings(grammar, "spin", "on may first") == ["while(1);", "????0501"]


def test_a_tolerant_parse_is_evaluated_without_its_skipped_words():
    grammar = fstlm.loads(abnf("$main = my code is $<builtin:grammar/digits?length=2>;"))
    parses = fstlm.parse(grammar, ["my code is one uh two", "nice weather"], tolerant=True, evaluate=True)
    assert [parse["meaning"] for parse in parses] == ["12", None]


def test_no_tag_is_run_without_the_flag():
    [parse] = fstlm.parse(fstlm.loads(abnf("{throw 1}; $main = go {throw 2};")), ["go"])
    assert parse["tags"] == ["throw 2"] and "meaning" not in parse


def test_the_engine_has_nothing_that_reaches_outside():
    names = ["require", "std", "os", "process", "fetch", "XMLHttpRequest", "print", "load", "setTimeout"]
    rules = f"$main = go {{out = {json.dumps(names)}.filter(name => name in globalThis)}};"
    assert meanings(abnf(rules), "go") == [[]]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (
            "for (;;) try { while (true); } catch (error) {}",
            r"<string>:5:1: on 'go', the tag 'for .* time limit",
        ),
        ("'a'.repeat(2e6).indexOf('a'.repeat(1e6) + 'b')", "the rule main ran past the time limit"),
        ("new ArrayBuffer(2e9)", "memory limit of 64 MB"),
        ("var s = 'x'; for (;;) s += s", "memory limit"),
        ("var all = []; for (;;) all.push({})", "memory limit"),
        ("(function again() { again() })()", "call stack"),
        (
            "out = nothing",
            "'out = nothing' of the rule main failed with ReferenceError: nothing is not defined",
        ),
        ("out = (", "SyntaxError"),
        ("out.self = out", "circular"),
        ("out = 'x'.repeat(2e6)", "over 1000000 characters"),
        ("for (var i = 0; i < 300; i++) out = [out]", "nested over 200 deep"),
    ],
)
def test_a_bad_tag_gets_a_message(script, message):
    with pytest.raises(FstlmError, match=message):
        meanings(abnf(f"$main = go {{!{{{script}}}!}};"), "go")


def test_a_bad_header_and_an_unknown_format_get_messages():
    with pytest.raises(FstlmError, match="a header tag failed with SyntaxError"):
        meanings(abnf("{var = 1}; $main = go;"), "go")
    with pytest.raises(FstlmError, match=r"format 'swi-semantics/1\.0' cannot be evaluated"):
        meanings(abnf("$main = go {x};", "swi-semantics/1.0"), "go")
    with pytest.raises(FstlmError, match="has no rules"):
        meanings(fstlm.compile(["go"]), "go")
