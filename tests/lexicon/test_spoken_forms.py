import random

import pytest

from fstlm.lexicon.spoken_forms import MOST_FORMS, spoken_forms


@pytest.mark.parametrize(
    ("word", "likeliest", "others"),
    [
        ("21", "twenty one", []),
        ("2nd", "second", []),
        ("21ST", "twenty first", []),
        ("PM2.5", "p m two point five", ["pm two point five"]),
        ("A/C", "a c", ["ac"]),
        ("&", "and", []),
        ("R&B", "r and b", []),
        ("TV", "t v", ["tv"]),
        ("tv", "t v", ["tv"]),
        ("TVs", "t v's", ["tvs"]),
        ("NASA", "nasa", ["n a s a"]),
        ("U.S.A.", "u s a", ["usa"]),
        ("-", "", []),
        ("hall_lamp", "hall lamp", []),
        ("livingRoomTV", "living room tv", ["living room t v"]),
        ("McDonald", "mcdonald", ["mc donald"]),
        ("O’Brien", "o'brien", []),
        ("wi-fi", "wi fi", ["wifi"]),
        ("12-ounce", "twelve ounce", []),
        (
            "1984",
            "nineteen eighty four",
            ["one thousand nine hundred and eighty four", "one nine eight four"],
        ),
        ("105", "one hundred five", ["a hundred and five", "one oh five"]),
        ("007", "zero zero seven", ["oh oh seven"]),
        ("2,000", "two thousand", []),
        ("1,234.5", "one thousand two hundred thirty four point five", []),
        ("0.25", "zero point two five", ["point two five"]),
        ("-3", "minus three", ["negative three"]),
        ("9:30", "nine thirty", ["half past nine"]),
        ("9:05pm", "nine oh five p m", []),
        ("7:00", "seven", ["seven o'clock"]),
        ("50%", "fifty percent", ["fifty per cent"]),
        ("$5", "five dollars", []),
        ("$5.50", "five dollars fifty", ["five dollars and fifty cents", "five fifty"]),
        ("21°C", "twenty one degrees", ["twenty one degrees celsius"]),
        ("CO₂", "co two", ["c o two"]),
        ("1½", "one and a half", []),
        ("3/4", "three quarters", []),
        ("1990s", "nineteen nineties", []),
        ("Dr.", "doctor", ["drive", "dr"]),
        ("example.com", "example com", ["example dot com"]),
        ("नमस्ते", "नमस्ते", []),
        ("🙂", "🙂", []),
    ],
)
def test_english(word, likeliest, others):
    forms = spoken_forms(word)
    assert forms[0] == likeliest
    assert set(others) <= set(forms)


@pytest.mark.parametrize(
    ("word", "language", "form"),
    [
        ("21", "de", "einundzwanzig"),
        ("1", "de-CH", "eine"),
        ("2.", "de", "zweite"),
        ("2,5", "de", "zwei komma fünf"),
        ("1.000", "de", "eintausend"),
        ("9:30", "de", "neun uhr dreißig"),
        ("21", "sv_SE", "tjugoett"),
        ("2:a", "sv", "andra"),
        ("&", "sv", "och"),
        ("80%", "fr", "quatre vingts pour cent"),
        ("1er", "fr", "premier"),
        ("21", "nb", "tjueett"),
        ("21", "zh-CN", "二十一"),
    ],
)
def test_numbers_are_in_the_given_language(word, language, form):
    assert form in spoken_forms(word, language)


def test_a_language_without_rules_is_not_read_as_english():
    assert spoken_forms("21", "tlh") == ["21"]
    assert spoken_forms("&", "tlh") == ["&"]


def test_any_word_has_a_few_tidy_forms():
    generator = random.Random(0)
    for _ in range(1500):
        word = "".join(generator.choices("aBsTé0019.,:-/_'%$&#°½²ßİ中\"\\", k=generator.randint(1, 9)))
        forms = spoken_forms(word, language := generator.choice(["en", "de", "fr", "ja", "ru", "tlh"]))
        assert 1 <= len(forms) == len(set(forms)) <= MOST_FORMS, word
        assert all(form == " ".join(form.lower().split()) for form in forms), word
        assert language != "en" or not any(character.isdigit() for character in "".join(forms)), word


def test_a_very_long_number_is_read_digit_by_digit():
    assert spoken_forms("7" * 5000) == [" ".join(["seven"] * 5000)]
