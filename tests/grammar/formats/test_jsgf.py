import pytest
from pytest import approx

from fstlm.base.errors import FstlmError
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.formats import jsgf
from fstlm.text.reading import PLAIN
from tests.grammar.formats.textual import language, parsed, read, refusal

HEADER = "#JSGF V1.0;\ngrammar g;\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("/3/ yes | /1/ no | /0/ maybe", {"yes": 0.75, "no": 0.25}),
        ("stop | go <VOID>", {"stop": 1}),
        ("x | <VOID> | y", {"x": 0.5, "y": 0.5}),
        ('"new york" | "a \\"b\\""', {"new york": 0.5, 'a "b"': 0.5}),
        ("stop | go then <t>", {"stop": 0.5, "go then stop": 0.25}),
        ("<t> and tea | tea", {"tea": 0.5, "tea and tea": 0.25}),
        ("go on*", {"go": 0.5, "go on": 0.25, "go on on": 0.125}),
        ("(go on)+ [<NULL>]", {"go on": 0.5}),
        ("/1e1/ a | /30f/ b", {"a": 0.25, "b": 0.75}),
        ("grammar /* no */ | public // no\n | import", {"grammar": 1 / 3, "public": 1 / 3, "import": 1 / 3}),
        ("and/or c# # a comment\n# | another\n | # | #1", {"and/or c#": 1 / 3, "#": 1 / 3, "#1": 1 / 3}),
    ],
)
def test_meaning(write, body, expected):
    assert language(write("g.jsgf", f"{HEADER}public <t> = {body};"), 3) == approx(expected)


@pytest.mark.parametrize(
    ("body", "sentences"),
    [
        ("one |\n# |\ntwo;", {"one", "#", "two"}),
        ("one |\n  #\n  | two;", {"one", "#", "two"}),
        ("\n# | one;", {"#", "one"}),
        ("one |\n#;", {"one", "#"}),
        ("one |\n# key;", {"one", "# key"}),
        ("one |\n# {pound} |\ntwo;", {"one", "#", "two"}),
        ("one |\n#1 hit |\ntwo;", {"one", "#1 hit", "two"}),
        ("one\n| # key\n| two;", {"one", "# key", "two"}),
        ("(one | two)\n#;", {"one #", "two #"}),
        ("\n#\n# the digits\n#\n/2/ one | /1/ two; # done\n# really", {"one", "two"}),
    ],
)
def test_the_hash_key_is_told_from_a_comment(write, body, sentences):
    assert language(write("g.jsgf", f"{HEADER}public <t> = {body}")).keys() == sentences


def test_a_hash_that_could_be_either_is_refused_and_a_comment_in_a_rule_is_reported(write):
    assert "4:1: this line could be a comment" in refusal(write("g.jsgf", HEADER + "<t> = a |\n# b |\nc;"))
    assert "a word to PocketSphinx" in str(*read(write("g.jsgf", HEADER + "<t> = a # b\n| c;")).remarks)


@pytest.mark.parametrize(
    ("start", "remark"),
    [
        ("#JSGF V1.0 JIS ja;\ngrammar g;", None),
        ("#JSGF v1.0;\ngrammar\n  g;", None),
        ("#JSGF V1.0 en;\ngrammar g;", "encoding, en, is not a known one"),
        ("#JSGF V1.0 hex;\ngrammar g;", "encoding, hex, is not a known one"),
        ("#JSGF 1.0;\ngrammar g;", "not that of JSGF 1.0"),
        ("#JSGF V1.0\ngrammar g;", "no ';' after the header"),
        ("#JSGF V1.0;\ngrammar g", "no ';' after the grammar's name"),
        ("#JSGF V1.0;\ngrammar my orders;", "not one word"),
    ],
)
def test_a_slip_in_a_declaration_is_for_check(write, start, remark):
    path = write("g.jsgf", start + "\npublic <t> = <1+2=3> <a;b>; <1+2=3> = sum; <a;b> = up;")
    assert language(path) == {"sum up": 1}
    assert [remark in str(one) for one in read(path).remarks] == ([True] if remark else [])


def test_javas_name_for_an_encoding_and_a_locale_in_its_place(write):
    grammar = read(write("g.jsgf", "#JSGF V1.0 JIS ja;\n<t> = はい;".encode("iso2022_jp")))
    assert (grammar.rules["t"].body, grammar.language) == ("はい", "ja")
    assert read(write("g.jsgf", "#JSGF V1.0 sv;\n<t> = två;")).language == "sv"


def test_tags_follow_their_item_and_repeat_with_it(write):
    grammar = read(write("g.jsgf", HEADER + r"public <t> = {first} go on {a\}b} {c\\}* now* { last };"))
    assert parsed(grammar, "go on on now now")["tags"] == ["first", "a}b", "c\\", "a}b", "c\\", "last"]


def test_header_gives_encoding_and_language(write):
    grammar = read(
        write("g.jsgf", "#JSGF V1.0 ISO8859-1 sv;\ngrammar g;\npublic <t> = två;".encode("latin-1"))
    )
    assert (grammar.rules["t"].body, grammar.language, grammar.remarks) == ("två", "sv", ())


def test_undeclared_latin_1_matters_only_outside_comments(write):
    assert language(write("a.jsgf", "// Åsa\n<t> = ja;".encode("latin-1"))) == {"ja": 1}
    message = refusal(write("b.jsgf", "// Åsa\n<t> = två;".encode("latin-1")))
    assert message.startswith("b.jsgf:2: this is not UTF-8") and "--encoding" in message


@pytest.mark.parametrize(
    ("text", "roots"),
    [
        ("public <a> = <b>; <b> = x; public <c> = y;", ("a", "c")),
        ("<b> = x; <a> = <b> [<a>]; <c> = y;", ("a", "c")),
        ("<a> = x [<b>]; <b> = y [<a>];", ("a",)),
    ],
)
def test_roots_without_a_header(write, text, roots):
    grammar = read(write("g.jsgf", "# a comment\n" + text))
    assert grammar.roots == roots
    assert "header is missing" in str(*grammar.remarks)


def test_imports(write):
    cities = write("com/acme/cities.gram", "grammar com.acme.cities; public <city> = <x>; <x> = oslo;")
    write("days.jsgf", "grammar days; public <day> = monday; public <x> = theirs;")
    write("times.gram", "grammar times; public <time> = noon;")
    rules = "public <t> = <city> <cities.city> <day> <x> <g.x> <days.x> <times.time>; <x> = ours;"
    path = write("g.jsgf", f"{HEADER}import <com.acme.cities.city>; import <days.*>; {rules}")
    assert language(path, 7) == {"oslo oslo monday ours ours theirs noon": 1}
    assert read(path).roots == ("t",)
    assert read(path).sources[0] == str(cities)


def test_imported_names_never_clash(write):
    write("a/list.gram", "public <x> = one;")
    write("b/list.gram", "public <x> = two;")
    path = write("g.jsgf", "public <t> = <a.list.x> <b.list.x> <list.x>; <list.x> = three;")
    assert language(path) == {"one two three": 1}


def test_import_cycle(write):
    write("b.jsgf", "grammar b; import <a.*>; public <b> = pong [<a>];")
    path = write("a.jsgf", "grammar a; import <b.*>; public <a> = ping <b>;")
    assert language(path, 4) == approx({"ping pong": 0.5, "ping pong ping pong": 0.25})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import <absent.*>;", "3:1: cannot find the grammar absent; looked for absent.gram, absent.jsgf"),
        ("import <one.hidden>;", "3:1: the rule hidden of one.gram is private"),
        ("import <one.shwon>;", "3:1: one.gram has no rule shwon; did you mean shown?"),
        ("import <one.*>; import <two.*>; <t> = <shown>;", "3:39: <shown> is imported from several"),
        ("import </tmp/x.*>;", "3:1: /tmp/x is not the name of a grammar"),
        ("<a> = x\npublic <b> = y;", "4:1: expected ';', found 'public <b>'; end the rule a with"),
        ("<a> = (x | [y);", "3:14: expected ']', found ')'; close the '[' at line 3, column 12"),
        ("<a> = x | | y;", "3:11: expected a word, a rule or a group, found '|'"),
        ('<a> = "x;', "3:7: this quotation is never closed"),
        ("<a> = x {y;", "3:9: this tag is never closed"),
        ("<a> = x; /* y", "3:10: this comment is never closed"),
        ("<a> = /-1/ x | /0,5/ y;", "3:7: '-1' is not a weight"),
        ("<a> = x;\n<a> = y;", "4:1: the rule a is already defined at g.jsgf:3:1"),
        ("<NULL> = x;", "3:1: <NULL> is a special rule"),
        ("$a = x;", "3:1: expected a JSGF rule, found '$a'"),
    ],
)
def test_faults(write, text, message):
    write("one.gram", "public <shown> = a; <hidden> = b;")
    write("two.gram", "public <shown> = c;")
    assert refusal(write("g.jsgf", HEADER + text + "\n" * text.startswith("import") + "<z> = z;")).startswith(
        f"g.jsgf:{message}"
    )


def test_a_misspelled_rule_keeps_its_place(write):
    with pytest.raises(FstlmError, match=r"g\.jsgf:3:19: .* did you mean genre\?"):
        compile_grammar(read(write("g.jsgf", HEADER + "public <t> = play <gnere>; <genre> = jazz;")))


def test_other_peoples_grammars(shared):
    paths = sorted((shared / "formats/jsgf").rglob("*.gram"))
    assert len(paths) == 9
    grammars = {path.stem: jsgf.read(path, PLAIN) for path in paths}
    assert all(compile_grammar(grammar).arc_count for grammar in grammars.values())
    assert parsed(grammars["test"], "oh mighty computer go go thank you")["accepted"]
    assert parsed(grammars["Ideas"], "the idea that the idea will suffice will suffice")["accepted"]
