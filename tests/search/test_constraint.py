"""The constraint and the beam search, on made-up tokens and scores."""

import itertools
import math

import numpy as np
import pytest

import fstlm
from fstlm.lexicon.spelling import Lexicon
from fstlm.lexicon.tokens import tokens_of
from fstlm.search.graph import SearchGraph
from fstlm.search.whisper.beam import BeamSearch
from fstlm.search.whisper.constraint import TokenConstraint
from fstlm.search.whisper.prefixes import PrefixReader
from fstlm.search.whisper.sentence import SentenceReader
from fstlm.search.whisper.settings import WHISPER

BYTES = tokens_of(
    ["<|endoftext|>", "▁", "▁12", "▁21", "st", "a", *(f"<0x{byte:02X}>" for byte in range(256))]
)


def constraint_of(sentences, tokens=BYTES, language=None):
    lexicon = Lexicon(tokens, language)
    return TokenConstraint(PrefixReader(SearchGraph(fstlm.compile(sentences), lexicon)), lexicon)


def read(constraint, written):
    """Cut into the longest tokens, and characters into their bytes."""
    text, rest = constraint.start, written.encode()
    while text and rest:
        piece = max((one for one in BYTES.written if one and rest.startswith(one)), key=len)
        text, rest = constraint.after(text, BYTES.written.index(piece)), rest[len(piece) :]
    reading = text and constraint.finish(text)
    return reading and " ".join(reading.words)


@pytest.mark.parametrize(
    ("sentence", "written", "language"),
    [
        ("a twelve ounce mocha please", " A 12-ounce Mocha, please.", None),
        ("set it to twenty one", " Set it to 21!", None),
        ("set it to 21", " set it to twenty-one", None),
        ("set it to 21", " Set it to 21.", None),
        ("the twenty first", " The 21st.", None),
        ("fifty percent", " 50%", None),
        ("five dollars", " $5", None),
        ("at seven thirty", " at 7:30.", None),
        ("to minus five", " to -5", None),
        ("two point five", " 2.5", None),
        ("v x two four", " VX 24", None),
        ("i'd like wifi", " I’d like Wi-Fi.", None),
        ("hall_lamp on", " Hall lamp on.", None),
        ("salt and pepper", " Salt & pepper", None),
        ("the cafe", ' "The café."', None),
        ("öffne tür einundzwanzig", " Öffne Tür 21.", "de"),
        ("включи свет", " Включи свет.", "ru"),
        ("打 开 灯", "打开灯", "zh"),
    ],
)
def test_writing_is_read_as_the_grammar_spells_it(sentence, written, language):
    assert read(constraint_of([sentence, "other"], language=language), written) == sentence
    lexicon = Lexicon(BYTES, language)
    assert read(TokenConstraint(SentenceReader(sentence.split(), lexicon), lexicon), written) == sentence


@pytest.mark.parametrize(
    "written", [" to -5", " to 2.5", " to 55", " to", " to five five", " [to five]", " to fi,ve", " tofive"]
)
def test_other_text_is_refused(written):
    assert read(constraint_of(["to five", "to 25"]), written) is None


def test_a_wildcard_returns_its_text(write):
    grammar = write("g.abnf", "#ABNF 1.0;\nroot $a;\n$a = play $GARBAGE now;\n")
    assert read(constraint_of(grammar), " Play Blue Train, now.") == "play blue train now"


def test_no_accepted_text_is_a_dead_end():
    constraint = constraint_of(["the twenty first", "é twelve", "five dollars"])
    rng = np.random.default_rng(0)
    for _ in range(30):
        text = constraint.start
        for _ in range(12):
            assert constraint.finish(text) or any(
                constraint.after(text, token) for token in constraint.spelling_tokens(text)
            )
            following = [one for token in range(len(BYTES)) if (one := constraint.after(text, token))]
            if not following:
                break
            text = following[rng.integers(len(following))]


@pytest.mark.parametrize("seed", range(10))
def test_a_wide_beam_finds_the_best_of_all_token_sequences(seed):
    tokens = tokens_of(["<|endoftext|>", "▁a", "▁b", "b", "▁Ab", "a"])
    sentences = ["a b", "ab", "ab a", "b", "b b a"]

    def scores(path):
        """Texts that read alike are merged, which loses nothing if what follows them is scored alike."""
        text = b"".join(tokens.written[token] for token in path).lower().strip()
        return np.log(np.random.default_rng([seed, *text]).dirichlet(np.ones(len(tokens))))

    expected = {}
    for length in range(1, 4):
        for path in itertools.product(range(1, len(tokens)), repeat=length):
            text = b"".join(tokens.written[token] for token in path).decode().lower().strip()
            am = sum(scores(path[:at])[token] for at, token in enumerate((*path, 0)))
            if text in sentences:
                expected[text] = max(expected.get(text, -math.inf), am + 0.5 * math.log(1 / 5))

    settings = WHISPER._replace(width=100, margin=100, letter_bonus=0, ending_weight=0)
    search = BeamSearch(constraint_of(sentences, tokens), tokens, 0.5, settings)
    while search.paths:
        search.advance([scores(path.tokens) for path in search.paths])
    found = {" ".join(one.words): one.score for one in search.sentences}
    assert found == pytest.approx(expected, abs=1e-5)


def test_an_early_ending_loses_to_the_whole_sentence():
    tokens = tokens_of(["<|endoftext|>", "▁mocha", "▁with", "▁milk", "▁silk", *"mochawitlk"])
    table = {
        (): [1e-6, 1, 1e-6, 1e-6, 1e-6],
        (1,): [0.1, 1e-6, 0.9, 1e-6, 1e-6],
        (1, 2): [1e-6, 1e-6, 1e-6, 0.05, 0.95],
        (1, 2, 3): [1, 1e-6, 1e-6, 1e-6, 1e-6],
    }

    def best(settings):
        search = BeamSearch(constraint_of(["mocha", "mocha with milk"], tokens), tokens, 0, settings)
        while search.paths:
            rows = [table.get(path.tokens, [1e-6] * 5) + [1e-30] * 10 for path in search.paths]
            search.advance(np.log(rows))
        return " ".join(search.sentences[0].words)

    assert best(WHISPER._replace(ending_weight=0, letter_bonus=0)) == "mocha"
    assert best(WHISPER._replace(letter_bonus=0)) == "mocha with milk"
