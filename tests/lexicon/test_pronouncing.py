import itertools
import math
import random
import zlib

import numpy as np
import pytest

from fstlm import FstlmError
from fstlm.lexicon import dictionary, pronouncing_alignment, pronouncing_cache, pronouncing_model
from fstlm.lexicon.dictionary import Dictionary
from fstlm.lexicon.pronouncing import pronounce
from fstlm.lexicon.pronouncing_model import Guesser, learn
from fstlm.verbs import pronouncing as verb

RULES = {"sh": "SH", "x": "K S", "ce": "S E", "c": "K", "ll": "L", "l": "L", "a": "A", "e": "E", "s": "S"}


def by_rule(word):
    """A made-up spelling: `sh` is one phone, `x` is two, and `c` depends on the next letter."""
    phones = []
    while word:
        letters = next(filter(word.startswith, RULES))
        phones.append(RULES[letters])
        word = word.removeprefix(letters)
    return " ".join(phones)


def made_up(count, seed):
    rng = random.Random(seed)
    syllables = [onset + vowel for onset in ("sh", "x", "c", "ll", "l", "s") for vowel in "ae"]
    return sorted({"".join(rng.choices(syllables, k=rng.randint(2, 5))) for _ in range(count)})


ENTRIES = [(word, by_rule(word)) for word in made_up(400, 0)]
TAUGHT = Dictionary({word: [phones] for word, phones in ENTRIES})


def test_the_rules_of_a_spelling_are_learned():
    words = [word for word in made_up(100, 1) if word not in TAUGHT.entries]
    assert Guesser(learn(ENTRIES)).guess(words) == [[by_rule(word)] for word in words]


def test_an_alignment_spells_its_entry():
    found = []
    for sentence in pronouncing_alignment.aligned([*ENTRIES, ("w", "D A B L Y U")]):
        letters, phones = zip(*map(pronouncing_alignment.graphone_parts, sentence.split()))
        found.append(("".join(letters), " ".join(itertools.chain(*phones))))
    assert sorted(found) == ENTRIES


def test_forward_backward_and_viterbi_agree_with_trying_every_cut():
    arcs = np.random.default_rng(0).random((4, 3, 6, 1))
    expected, cuts = np.zeros_like(arcs), {}
    for sizes in (one for one in itertools.product(range(3), repeat=4) if sum(one) == 5):
        cells = (np.arange(4), np.array(sizes), np.cumsum([0, *sizes[:-1]]), 0)
        cuts[sizes] = arcs[cells].prod()
        expected[cells] += cuts[sizes]
    assert pronouncing_alignment._posteriors(arcs) == pytest.approx(expected / sum(cuts.values()))
    (path,) = pronouncing_alignment._best_path(np.indices(arcs.shape)[1], np.log(arcs))
    assert tuple(path) == max(cuts, key=cuts.get)


def test_a_wide_search_ranks_as_summing_over_every_path(monkeypatch):
    rng = random.Random(2)
    noisy = [(word, phones.replace("A", rng.choice(["A", "O", "A J"]))) for word, phones in ENTRIES]
    model = learn(noisy)
    wide = pronouncing_model.GUESSING._replace(beam=10**6, log10_beam=math.inf)
    monkeypatch.setattr(pronouncing_model, "GUESSING", wide)
    for word in ("laca", "xash"):
        totals = {}
        choices = [[one for one in model.vocabulary.words[3:] if one[0] == letter] for letter in word[::-1]]
        for path in itertools.product(*choices):
            phones = " ".join([phone for one in path for phone in one.split("#")[1:]][::-1])
            totals[phones] = totals.get(phones, 0) + 10 ** model.log10_prob(" ".join(path))
        assert Guesser(model).guess([word], 3) == [sorted(totals, key=totals.get, reverse=True)[:3]]


def test_a_script_with_more_phones_than_letters():
    syllables = {"开": "k ai1", "灯": "d e ng1", "光": "g u a ng1", "关": "g u a n1"}
    entries = [(a + b, f"{syllables[a]} {syllables[b]}") for a in syllables for b in syllables]
    assert Guesser(learn(entries)).guess(["关灯开"]) == [["g u a n1 d e ng1 k ai1"]]


def test_dictionary_then_spoken_forms_then_guesses():
    own = Dictionary({"LA": ["O W N"], "<sil>": ["S"]})
    general = Dictionary(TAUGHT.entries | {"la": ["L A"], "two": ["T U"], "a": ["UH", "EY"], "a.": ["EY"]})
    words = ["la", "2", "A2", "Shéxa_2", "-", "灯", "<sil>", "two(2)", "(two)"]
    found = pronounce(words, [own, general], silence="SIL")
    assert found.entries == {
        "la": ["O W N"],
        "2": ["T U"],
        "A2": ["EY T U"],
        "Shéxa_2": ["SH E K S A T U"],
        "-": ["SIL"],
        "(two)": ["T U"],
    }
    assert (found.guessed, found.missing) == (["Shéxa_2"], ["灯", "<sil>", "two(2)"])
    assert pronounce(["-"], [own]).missing == ["-"]


@pytest.mark.parametrize("entries", [{}, {"w": ["D A B L Y U"]}, {"b": ["B"]}])
def test_a_dictionary_that_teaches_too_little(entries):
    assert pronounce(["wa", "a" * 100_000], [Dictionary(entries)]).entries == {}


def test_the_verb_keeps_the_order_and_takes_any_source(write):
    path = write(
        "d.dict", "".join(dictionary.lines(TAUGHT.entries | {"two": ["T U", "T O"], "två": ["T V O"]}))
    )
    found = verb.pronounce(write("w.txt", "xelle\r\nCace\r\n2\r\nxelle\r\n"), path)
    assert list(found.items()) == [("xelle", ["K S E L E"]), ("Cace", ["K A S E"]), ("2", ["T U", "T O"])]
    assert verb.pronounce(write("words.txt", "<eps> 0\ntwo 1\n#0 2\n"), path, nbest=1) == {"two": ["T U"]}
    grammar = write("g.jsgf", "#JSGF V1.0 UTF-8 sv; grammar g; public <s> = 2;")
    assert verb.pronounce(grammar, path) == {"2": ["T V O"]}
    with pytest.raises(FstlmError, match="no entries"):
        verb.pronounce(["a"], write("empty.dict", ""))


class TestCache:
    @pytest.fixture(autouse=True)
    def lessons(self, monkeypatch, tmp_path):
        """The sizes of the dictionaries that had to be learned."""
        sizes = []
        monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
        monkeypatch.setattr(pronouncing_cache, "LEAST_ENTRIES", 100)
        monkeypatch.setattr(pronouncing_model, "learn", lambda one: sizes.append(len(one)) or learn(one))
        return sizes

    def test_a_model_is_learned_again_only_for_other_entries_or_after_damage(self, lessons, tmp_path):
        guesses = [Guesser(pronouncing_cache.model_of(ENTRIES[:200])).guess(["cacexa"]) for _ in range(2)]
        assert (lessons, guesses[0]) == ([200], guesses[1])
        (path,) = tmp_path.rglob("*.fstlm")
        assert path.parent.stat().st_mode & 0o077 == 0
        path.write_bytes(path.read_bytes()[:-9] + b"123456789")
        for entries in (ENTRIES[:200], ENTRIES[:200], [*ENTRIES[:199], ("sa", "S O")]):
            pronouncing_cache.model_of(entries)
        assert lessons == [200] * 3

    def test_few_files_are_kept_and_none_for_a_short_list(self, tmp_path):
        pronouncing_cache.model_of(ENTRIES[:99])
        assert not list(tmp_path.iterdir())
        for size in range(100, 106):
            pronouncing_cache.model_of(ENTRIES[:size])
        assert len(list(tmp_path.rglob("*.fstlm"))) == pronouncing_cache.MOST_FILES

    def test_an_unusable_folder_costs_only_time(self, tmp_path):
        (tmp_path / "fstlm").write_text("a file")
        assert Guesser(pronouncing_cache.model_of(ENTRIES)).guess(["cace"]) == [["K A S E"]]


def test_held_out_english_words(library):
    library("pocketsphinx")
    entries = dictionary.read(dictionary.english_path()).entries
    held_out = {word: entries.pop(word) for word in list(entries) if zlib.crc32(word.encode()) % 20 == 0}
    guesser = Guesser(learn([(word, phones) for word, variants in entries.items() for phones in variants]))
    right = sum(guess[0] in held_out[word] for word, guess in zip(held_out, guesser.guess(list(held_out))))
    assert right / len(held_out) > 0.73
