import fstlm
from fstlm.grammar.checking import check_grammar

HEADER = "#JSGF V1.0;\ngrammar g;\n"


def found(source, **settings):
    return [
        (one.severity, one.problem.place.line, one.problem.cause) for one in check_grammar(source, **settings)
    ]


def test_a_sound_grammar_has_no_findings(write):
    assert found(fstlm.load(write("g.jsgf", HEADER + "public <t> = <t> and tea | tea;"))) == []


def test_each_kind_of_fault_is_found_at_its_line(write):
    rules = ["public <s> = go <nest> | <endless>;", "<nest> = a <nest> b | c;", "<endless> = x <endless>;"]
    grammar = fstlm.load(write("g.jsgf", HEADER + "\n".join([*rules, "<idle> = <absent>;"])))
    assert found(grammar) == [
        ("warning", 6, "the rule absent is not defined"),
        ("warning", 5, "the rule endless can match nothing"),
        ("warning", 6, "the rule idle is never used"),
        ("warning", 4, "the rule nest embeds itself"),
    ]


def test_what_stops_the_compiler_is_an_error(write):
    undefined = fstlm.load(write("g.jsgf", HEADER + "public <s> = <a> |\n<b>;"))
    assert [finding[:2] for finding in found(undefined)] == [("error", 3), ("error", 4)]
    assert found(fstlm.load(write("g.jsgf", HEADER + "public <s> = a <VOID>;")))[0][0] == "error"


def test_remarks_are_errors_only_in_srgs(write):
    srgs = fstlm.load(write("srgs.gram", "#ABNF 1.0;\nroot $s;\n$s = a;"))
    assert found(srgs) == [("error", 1, "the language is not declared")]
    assert found(fstlm.load(write("g.jsgf", "public <s> = a;"))) == [("warning", 1, "the header is missing")]


def test_words_missing_from_a_dictionary(write):
    dictionary = write("words.dict", ";;; zydeco\nplay P L EY\nJAZZ\tJH AE Z\nrock(2) R AO K\n")
    grammar = fstlm.load(write("g.jsgf", HEADER + "public <s> = play <g>;\n<g> = jazz | rock | zydeco;"))
    cause = f"not in {dictionary}: jazz zydeco"
    assert found(grammar, dictionary=dictionary) == [("error", 4, cause)]
    assert found(fstlm.compile(grammar), dictionary=dictionary) == [("error", None, cause)]
    assert "--lower" in check_grammar(grammar, dictionary)[0].problem.remedy
    assert found(grammar, dictionary=dictionary, reading=fstlm.Reading(lower=True))[0][2].endswith(": zydeco")
