"""Different words stay different, whatever their hashes do."""

import pickle
import random

import numpy as np
import pytest

import fstlm
from fstlm import Corpus, Text, Vocabulary
from fstlm.base import hashing
from fstlm.text import strings, vocabulary
from fstlm.text.strings import Spans, Strings

ONE, OTHER = "ckdrhgdhvfguksux", "ckdrhgdxvfguksuh"
SEEDS = range(10)


@pytest.fixture
def weak_hash(monkeypatch):
    """A word's hash is that of its last chunk of up to eight bytes, which may be a word too."""
    strong = hashing.hash_spans

    def weak(data, starts, lengths):
        skipped = np.maximum(lengths - 1, 0) // 8 * 8
        return strong(data, starts + skipped, lengths - skipped)

    def weaken():
        for module in (hashing, strings, vocabulary):
            monkeypatch.setattr(module, "hash_spans", weak)

    return weaken


def alike_words(rng, count):
    """Words of many lengths, each within one letter of many others."""
    lengths = rng.choices([1, 2, 7, 8, 9, 15, 16, 17, 24, 25, 40], k=count)
    places = [rng.randrange(length) for length in lengths]
    return ["a" * at + rng.choice("abé") + "a" * (length - at - 1) for length, at in zip(lengths, places)]


def test_two_words_with_one_hash_are_two_words(cli, write, tmp_path):
    assert len(set(Strings.of([ONE, OTHER]).spans().hashes())) == 1
    assert cli("vocab", write("t.txt", f"{ONE} {OTHER}\n{ONE}\n")).stdout.split() == [ONE, OTHER]
    assert OTHER not in Vocabulary.of([ONE])
    plain = fstlm.score(fstlm.train(["a b", "a"]), ["b a a"]).log10_prob
    for name in ("m.arpa", "m.fstlm", "m.fst", "m.fst.txt"):
        cli("train", tmp_path / "t.txt", "-o", tmp_path / name)
        assert fstlm.score(tmp_path / name, [f"{OTHER} {ONE} {ONE}"]).log10_prob == pytest.approx(plain, 1e-5)


@pytest.mark.parametrize("name", ["g.fsg", "g.slf", "g.pfsg", "g.fst.txt", "g.fst"])
def test_they_are_two_in_a_network(write, tmp_path, name):
    fstlm.save(write("g.jsgf", f"public <g> = {ONE} | {OTHER} now;"), tmp_path / name)
    assert sorted(fstlm.enumerate(tmp_path / name)) == [ONE, f"{OTHER} now"]


def test_one_for_the_other_is_a_word_error():
    assert fstlm.wer([{"ref": f"go {ONE}", "hyps": [{"text": f"go {OTHER}"}]}]).wer == 50


@pytest.mark.parametrize("seed", SEEDS)
def test_a_vocabulary_is_a_sorted_set_under_forced_collisions(weak_hash, seed):
    weak_hash()
    rng = random.Random(seed)
    words, others = alike_words(rng, 200), alike_words(rng, 200)
    made, ids = Vocabulary.encode(Strings.of(words).spans())
    assert len(set(made.hashes)) < len(made) // 2
    assert made.words[3:] == sorted(set(words)) and [made[one] for one in ids] == words

    numbers, other = {word: number for number, word in enumerate(made.words)}, Vocabulary.of(others)
    for known in (made, Vocabulary.from_record(made.to_record()), pickle.loads(pickle.dumps(made))):
        assert known.has_sound_index()
        assert known.ids(others, missing=-1).tolist() == [numbers.get(word, -1) for word in others]
        assert known.ids(other).tolist() == [numbers.get(word, 2) for word in other.words]
        few = np.arange(0, len(other), 3)
        assert known.translate(other, few).tolist() == [numbers.get(other[one], 2) for one in few]
    assert Vocabulary.merge([made, other])[0].words[3:] == sorted({*words, *others})


def test_a_model_is_the_same_under_forced_collisions(weak_hash, write, tmp_path):
    rng = random.Random(0)
    words = alike_words(rng, 300)
    text = write("t.txt", "".join(" ".join(rng.choices(words, k=6)) + "\n" for _ in range(20_000)))
    unseen = [" ".join(alike_words(rng, 5)) for _ in range(50)]

    def results(name):
        fstlm.save(model := fstlm.train(text, order=2), tmp_path / f"{name}.arpa")
        fstlm.save(model, tmp_path / f"{name}.fstlm")
        scores = [fstlm.score(tmp_path / f"{name}.{kind}", unseen).log10_prob for kind in ("arpa", "fstlm")]
        return (tmp_path / f"{name}.arpa").read_bytes(), scores

    expected = results("strong")
    weak_hash()
    assert text.stat().st_size > 1 << 20  # so that blocks are merged
    assert results("weak") == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_spans_are_grouped_by_their_bytes(weak_hash, seed):
    weak_hash()
    rng = random.Random(seed)
    texts = [word.replace("b", "\0") for word in alike_words(rng, 300)] + ["", "a\0", "\0"]
    spans = Strings.of(texts).spans()
    examples, numbers = spans.distinct()
    assert [texts[row] for row in examples[numbers]] == texts and len(examples) == len(set(texts))
    wanted = sorted(set(texts[:40]))
    assert spans.find(wanted).tolist() == [wanted.index(one) if one in wanted else -1 for one in texts]


@pytest.mark.parametrize("length", [1, 8, 9, 16, 17, 30])
def test_spans_that_differ_only_in_their_last_chunk_never_collide(length):
    rows, last = np.full((20_000, length), ord("a"), np.uint8), (length - 1) % 8 + 1
    rows[:, -last:] = np.random.default_rng(0).choice([0, 1, 128, 255], (len(rows), last))
    hashes = hashing.hash_spans(rows.tobytes(), np.arange(len(rows)) * length, np.full(len(rows), length))
    assert len(set(hashes.tolist())) == len(set(map(bytes, rows)))


def test_keys_that_crowd_one_slot_are_found(monkeypatch):
    monkeypatch.setattr(hashing, "home_slots", lambda keys, _: np.zeros(len(keys), np.int64))
    index = hashing.KeyIndex.build(np.arange(700)[::-1].copy())
    assert index.find(np.arange(-1, 701)).tolist() == [-1, *range(699, -1, -1), -1]


def test_the_hash_of_a_word_is_part_of_the_format():
    words = ["", "go", "eight by", "nine byte", "sixteen bytes ok", "seventeen bytes ok", "ö" * 20]
    remainders = Strings.of(words).spans().hashes() % np.uint64(1_000_003)
    assert remainders.tolist() == [0, 538332, 268088, 758861, 688393, 939814, 107779]


def test_sentences_may_be_lists_of_words():
    assert list(Text([["a", "b"], ("c",), "d e", []]).corpus()) == ["a b", "c", "d e", ""]
    expected = fstlm.score(fstlm.train(["a b"]), ["b"]).log10_prob
    assert fstlm.score(fstlm.train([["a", "b"]]), [["b"]]).log10_prob == expected
    with pytest.raises(fstlm.FstlmError, match=r"\[1, 2\] is not a sentence"):
        Text(["a", [1, 2]]).corpus()


def test_each_repr_is_one_short_line():
    corpus = Corpus.of(f"w{number} x" for number in range(2000))
    assert repr(corpus) == "<Corpus sentences=2,000 words=4,000>"
    assert repr(corpus.vocabulary) == "<Vocabulary of 2,001 words: w0, w1, w10, w100, w1000, ...>"
    assert repr(Text(list(corpus))) == "<Text <sentences>>"


@pytest.mark.parametrize("rows", [[0, 1, 2, 3, 4, 5], [5, 1, 1, 0], [1, 0], []])
def test_numbers_are_parsed_in_any_order(rows):
    spans = Spans.split(b"7 -2 1.5e1 x 1_0 99999999999999999999\n")[0].take(np.array(rows, int))
    for dtype, numbers in [(np.float64, [7, -2, 15, None, None, 1e20]), (np.int64, [7, -2, *[None] * 4])]:
        values, wrong = spans.parse(dtype)
        assert [None if bad else one for one, bad in zip(values, wrong)] == [numbers[row] for row in rows]
