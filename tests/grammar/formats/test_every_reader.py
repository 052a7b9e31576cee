"""What holds for every reader of a textual grammar."""

import gzip
import random
import unicodedata

import pytest
from pytest import approx

from fstlm.api import formats
from fstlm.api.codecs import ReadOptions
from fstlm.base import limits
from fstlm.base.errors import FstlmError
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.text.reading import Reading
from tests.grammar.formats.textual import EXTENSIONS, FORMATS, NAMES, language, parsed, read, refusal, xml

SAMPLES = {
    ".jsgf": "#JSGF V1.0;\ngrammar g;\npublic <a> = gå [nu] {t} | <b>;\n<b> = /1/ stå still;\n",
    ".abnf": "#ABNF 1.0;\nlanguage sv;\npublic $a = gå nu<0-1> {t} | $b;\n$b = /1/ stå still;\n",
    ".grxml": '<?xml version="1.0"?>\n'
    + xml(
        '\n<rule id="main"><one-of><item>gå <item repeat="0-1">nu</item></item>\n'
        '<item><ruleref uri="#b"/></item></one-of></rule>\n<rule id="b">stå still</rule>\n'
    ),
    ".gsl": ";GSL2.0\n.A [(gå ?nu) {<t 1>} B:b~1]\nB (stå still)\n",
    ".ebnf": '$b = "stå still";\n( gå [ nu ] | $b )\n',
}
SAVED = {
    "marked": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", " \r\n\r\n"),
    "spaces": lambda text: "\n" + text.replace(" ", "\t\xa0").rstrip(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "compressed": lambda text: gzip.compress(text.encode()),
}


def nested(extension, depth):
    opening, closing, whole = {
        ".jsgf": ("(a {t} | b ", "{u})*", "<r> = {};"),
        ".abnf": ("(a {t} | b ", ")<0->", "$r = {};"),
        ".grxml": ("<one-of><item>a</item><item>b ", "</item></one-of>", xml('<rule id="main">{}</rule>')),
        ".gsl": ("*[a ", "]{<t 1>}", ".R {}"),
        ".ebnf": ("{a | b ", "}", "$r = {};"),
    }[extension]
    return whole.format(opening * depth + "c" + closing * depth)


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_files_as_people_save_them(write, extension, way):
    path = write("my grammar" + extension, SAVED[way](SAMPLES[extension]))
    assert language(path) == approx({"gå": 0.25, "gå nu": 0.25, "stå still": 0.5})
    assert not read(path).remarks


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_file_in_another_format_is_refused(write, extension):
    for other in set(EXTENSIONS) - {extension}:
        message = refusal(write("g" + extension, SAMPLES[other]))
        assert message.startswith(f"g{extension}:") and (other == ".ebnf" or "--from" in message)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_nesting_up_to_the_limit_is_safe_to_use(write, extension):
    grammar = read(write("g" + extension, nested(extension, limits.NESTING)))
    assert parsed(grammar.rewrite(lambda part: part), "a")["accepted"]
    assert parsed(read(write("h" + extension, FORMATS[extension].write(grammar))), "a")["accepted"]
    assert "nested more than 200 deep" in refusal(write("g" + extension, nested(extension, 50_000)))


@pytest.mark.parametrize("name", ["secret.txt", "link.gram"])
def test_an_import_shows_nothing_of_a_file_that_is_no_grammar(write, name):
    secret = write("secret.txt", "Password hunter2\n")
    secret.with_name("link.gram").symlink_to(secret)
    importers = {
        ".gsl": f'#include "{name}"\n.Main Password',
        ".abnf": f"$main = $<{name}>;",
        ".grxml": xml(f'<rule id="main"><ruleref uri="{name}"/></rule>'),
        ".jsgf": "import <link.*>; <a> = b;",
    }
    for extension, text in importers.items():
        message = refusal(write("g" + extension, text))
        assert "is not a grammar file" in message and "hunter2" not in message


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_damaged_files_give_a_grammar_or_a_message(write, extension):
    rng, outcomes = random.Random(1), set()
    for _ in range(200):
        text = SAMPLES[extension]
        for _ in range(rng.randint(1, 3)):
            cut = rng.randrange(len(text))
            text = (
                text[:cut]
                + rng.choice(["", *'<>()[]{}|;=$/*+?~:."\\#!%-0 \n'])
                + text[cut + rng.randrange(3) :]
            )
        try:
            compile_grammar(read(write("g" + extension, text)))
            outcomes.add("read")
        except FstlmError as error:
            outcomes.add(error.place and "refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("extension", "text", "remark"),
    [
        (".abnf", "#ABNF 1.0 en-US;\nlanguage en;\n$a = yes;", "is not a known one"),
        (".abnf", "#ABNF 1.0\nlanguage en;\n$a = yes;", "not that of SRGS 1.0"),
        (".abnf", "#ABNF 1.0;\nlanguage en\nroot $a;\n$a = yes;", "no ';' after the declaration"),
        (".abnf", "#ABNF 1.0;\nlanguage en; root a;\n$a = yes; $b = no;", "has no $"),
        (".abnf", "#ABNF 1.0;\nlanguage en; language en;\n$a = yes;", "declared twice"),
        (".abnf", "#ABNF 1.0;\nlanguage en; tag-format semantics/1.0;\n$a = yes;", "angle brackets"),
        (
            ".grxml",
            '<?xml version="1.0" encoding="ANSI-X"?>' + xml('<rule id="main">yes</rule>'),
            "known one",
        ),
        (".grxml", xml('<rule id="main">yes</rule>', 'xml:lang="en" root="#main"'), "not a URI"),
        (".grxml", xml('<rule id="main" scope="Public">yes</rule>'), "not a scope"),
        (".grxml", xml('<rule id="main" dynamic="true">yes</rule>'), "no attribute dynamic"),
        (".gsl", "Main:pubic yes", ":pubic is ignored"),
        (".ebnf", "$a = yes;\n$a", "not in parentheses"),
    ],
)
def test_a_slip_that_leaves_the_meaning_clear_is_a_remark(write, extension, text, remark):
    path = write("g" + extension, text)
    assert language(path) == {"yes": 1}
    assert remark in str(*read(path).remarks)


def test_a_slip_that_changes_the_meaning_is_refused(write):
    misspelled = xml('<rule id="main"><item repeats="2">a</item></rule>')
    assert "did you mean repeat?" in refusal(write("g.grxml", misspelled))
    assert "declared twice" in refusal(write("g.abnf", "#ABNF 1.0;\nroot $a; root $b;\n$a = x; $b = y;"))


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("is_named", [False, True])
def test_a_string_is_read_as_its_file_is(write, extension, is_named):
    text = "\n  " + unicodedata.normalize("NFD", SAMPLES[extension]).replace("\n", "\r\n")
    grammar = formats.parse(text, NAMES[extension] if is_named else None, ReadOptions())
    assert grammar.rules == read(write("g" + extension, SAMPLES[extension])).rules


def test_a_string_has_no_encoding_and_takes_the_options():
    options = ReadOptions(Reading("cp1252", lower=True), rules=("b",), lists={"c": [["Åre"]]})
    grammar = formats.parse("#JSGF V1.0 ISO8859-1;\npublic <a> = x; <b> = Två <c>;", None, options)
    assert parsed(grammar, "två åre")["slots"] == {"c": "åre"}
    assert formats.parse("yes\t3\nno\t1", "list", ReadOptions()).rules["phrase"].body.weights == (3, 1)
    with pytest.raises(FstlmError, match=r"<string>: .*name the grammar's format"):
        formats.parse("yes | no", None, ReadOptions())
    with pytest.raises(FstlmError, match="<string>:1:9: expected"):
        formats.parse("<a> = (x;", None, ReadOptions())
