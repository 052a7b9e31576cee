import pytest

import fstlm
from fstlm.lexicon.spelling import Lexicon
from fstlm.lexicon.tokens import read_tokens
from tests.lexicon import tokenizers_made as made
from tests.recognizers.runtimes.transducer import recognize


@pytest.fixture
def hotwords(cli, write, tmp_path):
    def lines(rules, *options):
        grammar = write("g.jsgf", f"#JSGF V1.0; grammar g; {rules}")
        cli("compile", grammar, "--to", "hotwords", "-o", tmp_path / "hot.txt", *options)
        return (tmp_path / "hot.txt").read_text().splitlines()

    return lines


def test_slots_give_the_phrases_and_weights_the_scores(hotwords):
    rules = """public <a> = <call> <name> {who=} [at (home | [the] office) {where=}] [<digit>+ {code=}];
        <call> = call | ring; <name> = /100/ Anna Berg | /10/ Bo | /1/ Cy | /0/ Di; <digit> = one | two;"""
    expected = ["Anna Berg :2", "Bo :1.5", "Cy :1", "home :1.5", "office :1.5", "the office :1.5"]
    assert hotwords(rules) == expected


def test_without_slots_the_lists_and_else_the_sentences(hotwords):
    assert hotwords("public <a> = call <name>+; <name> = Bo | Cy; <unused> = x | y;") == [
        "Bo :1.5",
        "Cy :1.5",
    ]
    assert hotwords("public <a> = good (night | day);", "--word-bonus", 3) == ["good day :3", "good night :3"]
    assert hotwords("public <a> = call <name>; <name> = Bo;", "--rule", "name") == ["Bo :1.5"]


def test_a_grammar_with_no_list_is_refused(write, tmp_path):
    with pytest.raises(fstlm.FstlmError, match="has no list of phrases"):
        fstlm.save(
            write("g.jsgf", "#JSGF V1.0; grammar g; public <a> = (a | b)+;"), tmp_path / "out", "hotwords"
        )


def test_words_never_become_syntax(tmp_path):
    fstlm.save(["room :9", "#1 hit", "@home", 'C# "x" a\\b'], tmp_path / "out", "hotwords")
    expected = ["room nine :1.5", "number one hit :1.5", "at home :1.5", 'C# "x" a\\b :1.5']
    assert (tmp_path / "out").read_text().splitlines() == expected


def test_sherpa_onnx_favors_a_hotword(library, hotwords, tmp_path):
    tokens = read_tokens(path := made.icefall(library, tmp_path))
    path.write_text("".join(f"{name} {token}\n" for token, name in enumerate(tokens.names)))
    assert hotwords('public <a> = 2 | "#7" | "hall_lamp :9";', "--tokens", path)[0] == "TWO :1.5"
    said = Lexicon(tokens).token_ids(["two"])[0]
    frames = [*({token: 0} for token in said[:-1]), {said[-1]: 0, tokens.symbols.index("Z"): 0.5}, {0: 0}]
    options = {"hotwords_file": str(tmp_path / "hot.txt"), "modeling_unit": "bpe", "hotwords_score": 0.0}
    assert recognize(library, tmp_path, frames, len(tokens)) != "TWO"
    vocabulary = str(tmp_path / "bpe.vocab")
    assert recognize(library, tmp_path, frames, len(tokens), bpe_vocab=vocabulary, **options) == "TWO"
