import random
from collections import Counter

import pytest

import fstlm
from fstlm.lexicon.tokens import tokens_of
from tests.lexicon import tokenizers_made as made

LETTERS = tokens_of(made.LETTERS)
SAID = {"on": "on", "Lamp": "lamp", "21": "twenty one", "-": "", "hall_lamp": "hall lamp", "a": "a"}


def by_hand(weighted_sentences, cut, order):
    counts = Counter()
    for sentence, weight in weighted_sentences:
        units = ["<s>", *cut(" ".join(" ".join(SAID[word] for word in sentence.split()).split())), "</s>"]
        for size in range(1, order + 1):
            for start in range(len(units) - size + 1):
                counts[tuple(units[start : start + size])] += weight
    return dict(counts)


@pytest.fixture(params=["letters", "pieces"])
def tokenizer(request, library, tmp_path):
    if request.param == "letters":
        return LETTERS, lambda text: text.upper().replace(" ", "|")
    path = made.sentencepiece(library, tmp_path)
    model = library("sentencepiece").SentencePieceProcessor(str(path))
    return path, lambda text: model.encode(text, out_type=str)


def test_a_text_is_counted_as_the_tokenizer_cuts_it(tokenizer):
    tokens, cut = tokenizer
    generator = random.Random(0)
    text = [" ".join(generator.choices(list(SAID), k=generator.randint(0, 4))) for _ in range(200)]
    assert dict(fstlm.count(text, tokens=tokens, order=4).items()) == by_hand(
        [(one, 1) for one in text], cut, 4
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_grammars_counts_are_exact(tokenizer, write, seed):
    tokens, cut = tokenizer
    generator = random.Random(seed)

    def part():
        choices = (f"/{generator.randint(1, 99)}/ {word}" for word in generator.sample(list(SAID), 3))
        return generator.choice(["[{}]", "({})"]).format(" | ".join(choices))

    grammar = fstlm.load(write("g.jsgf", f"#JSGF V1.0; grammar g; public <a> = {part()} {part()} {part()};"))
    parses = fstlm.parse(grammar, list(fstlm.enumerate(grammar)))
    expected = by_hand([(parse["text"], 10 ** parse["log10_prob"]) for parse in parses], cut, 5)
    assert dict(fstlm.count(grammar, tokens=tokens, order=5).items()) == pytest.approx(expected, rel=1e-4)


def test_a_loop_and_the_shares_of_spoken_forms(write):
    grammar = write("g.jsgf", "#JSGF V1.0; grammar g; public <a> = TV+;")
    counts = dict(fstlm.count(grammar, tokens=LETTERS, order=2).items())
    # Two words are expected. "t v" is twice as likely as "tv".
    assert [counts[pair] for pair in [("T", "|"), ("T", "V"), ("V", "|")]] == pytest.approx([4 / 3, 2 / 3, 1])


def test_numbers_follow_the_grammars_language_or_the_option(cli, write, tmp_path):
    options = "--tokens", made.letters(tmp_path), "--order", 4
    grammar = write("g.jsgf", "#JSGF V1.0 UTF-8 de; grammar g; public <a> = 3;")
    assert "D R E I" in cli("count", grammar, *options).output
    assert "T R E </s>" in cli("count", write("t.txt", "3\n"), *options, "--language", "sv").output


def test_a_word_that_cannot_be_spelled_is_unknown_and_named(caplog):
    counts = dict(fstlm.count(["a да a"], tokens=LETTERS, order=3).items())
    assert counts["|", "<unk>", "|"] == 1
    assert "counted as <unk>: да" in caplog.text
    with pytest.raises(fstlm.FstlmError, match="none of the words"):
        fstlm.train(["да нет"], tokens=LETTERS)


def test_sources_in_different_cases_pool_and_tune():
    model = fstlm.train(["TURN KITCHEN"], fstlm.compile(["turn kitchen"]), dev=["Turn on"], tokens=LETTERS)
    assert model.vocabulary.words[3:] == sorted(set("TURN|KITCHEN"))


def test_what_belongs_to_words_is_refused():
    with pytest.raises(fstlm.FstlmError, match="counts of words"):
        fstlm.train(fstlm.count(["turn on"]), tokens=LETTERS)
    with pytest.raises(fstlm.FstlmError, match="does not go with --vocab"):
        fstlm.train(["turn on"], tokens=LETTERS, vocab=["turn"])
