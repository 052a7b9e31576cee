import pytest

from fstlm import FstlmError
from fstlm.lexicon import dictionary

GENERAL = {
    "don't": ["D OW N T"],
    "im": ["IH M"],
    "i'm": ["AY M"],
    "as": ["AE Z"],
    "a's": ["EY Z"],
    "well": ["W EH L"],
    "we'll": ["W IY L"],
    "new": ["N UW", "N Y UW"],
    "york": ["Y AO R K"],
    "cafe": ["K AE F EY"],
}


def pronounce(*words, own=None):
    lookup = dictionary.Lookup(own or {}, GENERAL, words)
    return {word: found for word in words if (found := lookup.find(word))}


@pytest.mark.parametrize(
    ("word", "variants"),
    [
        ("dont", ["D OW N T"]),
        ("DON’T", ["D OW N T"]),
        ("im", ["AY M", "IH M"]),
        ("as", ["AE Z"]),
        ("well", ["W IY L", "W EH L"]),
        ("Café,", ["K AE F EY"]),
        ("New_York", ["N UW Y AO R K", "N Y UW Y AO R K"]),
    ],
)
def test_spellings_find_their_entries(word, variants):
    assert pronounce(word) == {word: variants}


def test_a_vocabulary_with_apostrophes_keeps_its_words_apart():
    assert pronounce("well", "we'll", "im", "i'm")["well"] == ["W EH L"]
    assert "AY M" in pronounce("im", "i'm")["im"]


def test_unknown_words_get_nothing():
    assert pronounce("zzz", "new-zzz", "-", "[NOISE]", "new(2)") == {}


def test_the_users_entry_replaces_the_general_one():
    own = {"YORK": ["Y ER K"], "US": ["Y UW EH S"], "us": ["AH S"]}
    assert pronounce("york", "US", "us", own=own) == {"york": ["Y ER K"], "US": ["Y UW EH S"], "us": ["AH S"]}


def test_cmu_kaldi_and_htk_lines(write):
    text = "\ufeff;;; note\r\nread R IY D\r\n\r\nread(2)\tR EH D # past\r\nlive 0.5 L IH V\r\nGO [go] g ow"
    found = dictionary.read(write("own.dict", text))
    assert found.entries == {"read": ["R IY D", "R EH D"], "live": ["L IH V"], "GO": ["g ow"]}
    assert found.phones["EH"].line == 4
    assert "".join(dictionary.lines({"read": found.entries["read"]})) == "read R IY D\nread(2) R EH D\n"


def test_a_word_without_phones(write):
    with pytest.raises(FstlmError, match=r"own.dict:2: stop has no pronunciation"):
        dictionary.read(write("own.dict", "go G OW\nstop\n"))


@pytest.mark.parametrize("numbers", ["1", "1.0", "1.", ".5", "1e-05", "1 0.2 1.1 1", "[sil] 1"])
def test_kaldis_probabilities_are_no_phones(numbers, write):
    assert dictionary.read(write("lexiconp.txt", f"sil {numbers} S IH L\n")).entries == {"sil": ["S IH L"]}
