import random

import pytest

from fstlm import FstlmError, Vocabulary
from fstlm.lexicon.spelling import Lexicon
from fstlm.lexicon.tokens import read_tokens, tokens_of
from tests.lexicon import tokenizers_made as made

LETTERS = Lexicon(tokens_of(made.LETTERS))


def forms(lexicon, words, method="spell"):
    vocabulary = Vocabulary.of(words)
    spellings = getattr(lexicon, method)(vocabulary)
    found = {word: [] for word in words}
    for word, text in zip(spellings.words, spellings.texts.tolist()):
        found[vocabulary[word]].append(text)
    assert {vocabulary[word] for word in spellings.unspellable} == {word for word in words if not found[word]}
    return found


def test_words_are_spelled_with_the_letters_that_there_are():
    expected = {
        "Hall": ["hall"],
        "21": ["twenty one"],
        "café": ["cafe"],
        "Søren": ["soren"],
        "Straße": ["strasse"],
        "-": [""],
        "[noise]": [""],
        "Привет": [],
        "🙂": [],
    }
    assert forms(LETTERS, expected) == expected
    swedish = Lexicon(tokens_of(["<pad>", "|", *"abcdefghijklmnopqrstuvwxyzåäö"]), "sv")
    assert forms(swedish, ["Åsa's", "2", "idé"]) == {"Åsa's": ["åsas"], "2": ["två"], "idé": ["ide"]}


def test_capitals_are_an_acronym_only_among_words_in_lower_case():
    assert forms(LETTERS, ["USA", "kitchen"])["USA"] == ["usa", "u s a"]
    assert forms(LETTERS, ["USA", "LAX"])["USA"] == ["usa", "u s a"]
    assert forms(LETTERS, ["THE", "KITCHEN"])["THE"] == ["the"]


def test_tokens_without_a_boundary_spell_without_spaces():
    lexicon = Lexicon(tokens_of(["<blk>", *"二十一开灯abc"]), "zh")
    assert forms(lexicon, ["21", "a_b"]) == {"21": ["二十一"], "a_b": ["ab"]}
    assert list(lexicon.token_ids(["开灯", "二十一"])) == [[4, 5], [1, 2, 3]]


def test_whole_vocabularies_agree_with_one_word_at_a_time(library, tmp_path):
    made.byte_level(library, tmp_path)
    generator = random.Random(0)
    words = {
        "".join(generator.choices("aaeestvdrAST'éÉßяЯςΣİı中2-", k=generator.randint(1, 5)))
        for _ in range(3000)
    }
    for lexicon in (
        LETTERS,
        Lexicon(read_tokens(tmp_path)),
        Lexicon(tokens_of(["<pad>", "|", *"aeéßяσςı中"])),
    ):
        assert forms(lexicon, words) == {word: lexicon.spellings_of(word) for word in words}


def test_a_model_with_digits_may_write_them_unless_that_changes_the_number(library, tmp_path):
    made.byte_level(library, tmp_path)
    found = forms(Lexicon(read_tokens(tmp_path)), ["21", "2.5", "-5"])
    assert found["21"] == ["twenty one", "21"]
    assert "25" not in found["2.5"] and "5" not in found["-5"]


def test_transcripts_are_in_the_models_case(library, tmp_path):
    made.byte_level(library, tmp_path)
    words = ["Hello,", "hall_lamp", "21"]
    assert list(forms(LETTERS, words, "transcribe").values()) == [["HELLO"], ["HALL LAMP"], ["TWENTY ONE"]]
    cased = Lexicon(read_tokens(tmp_path))
    assert list(forms(cased, words, "transcribe").values()) == [["Hello,"], ["hall lamp"], ["21"]]


def test_letters_are_followed_by_the_boundary():
    lexicon = Lexicon(tokens_of(["<pad>", "-", "|", "A", "Å", "B"]))
    assert list(lexicon.token_ids(["åa b", "", "b"])) == [[4, 3, 2, 5, 2], [], [5, 2]]
    with pytest.raises(FstlmError, match="cannot spell 'abc'"):
        lexicon.token_ids(["å", "abc"])


@pytest.mark.parametrize(
    "options", [{"model_type": "unigram", "size": 45}, {"size": 320, "byte_fallback": True}]
)
def test_pieces_are_cut_as_sentencepiece_cuts_the_sentence(library, tmp_path, options):
    path = made.sentencepiece(library, tmp_path, **options)
    lexicon, model = Lexicon(read_tokens(path)), library("sentencepiece").SentencePieceProcessor(str(path))
    sentence = "switch the lamplight on" + " café" * ("byte_fallback" in options)
    assert lexicon.token_ids(sentence.split()).ids.tolist() == model.encode(sentence)


def test_a_list_of_pieces_uses_the_model_beside_it_or_else_the_longest_pieces(library, tmp_path):
    path = made.icefall(library, tmp_path)
    model = library("sentencepiece").SentencePieceProcessor(str(tmp_path / "bpe.model"))
    assert Lexicon(read_tokens(path)).token_ids(["the lamplight"])[0] == model.encode("THE LAMPLIGHT")
    listed = Lexicon(tokens_of(["<blk>", "▁", "▁a", "▁ab", "a", "b", "ba"]))
    assert list(listed.token_ids(["abba b"])) == [[3, 6, 1, 5]]
    assert list(Lexicon(tokens_of(["[PAD]", "a", "##a", "##b", "b"])).token_ids(["ab b"])) == [[1, 3, 4]]


def test_byte_level_pieces_are_cut_as_inside_a_sentence(library, tmp_path):
    tokenizer = made.byte_level(library, tmp_path / "new")
    (tmp_path / "old").mkdir()
    tokenizer.save_model(str(tmp_path / "old"))
    for folder in ("new", "old"):
        cuts = Lexicon(read_tokens(tmp_path / folder)).token_ids(["don't", "dim", "the café"])
        assert cuts.ids.tolist() == tokenizer.encode(" don't dim the café").ids


def test_words_that_cannot_be_spelled_are_named(caplog):
    vocabulary = Vocabulary.of(["да", "yes"])
    LETTERS.report(vocabulary, LETTERS.spell(vocabulary))
    assert "cannot spell 1 word, which is never recognized: да" in caplog.text
    vocabulary = Vocabulary.of(["да", "нет"])
    with pytest.raises(FstlmError, match="none of the words"):
        LETTERS.report(vocabulary, LETTERS.spell(vocabulary))
