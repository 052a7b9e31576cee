import json
import random
import subprocess
import sys

import pytest

import fstlm
from fstlm import FstlmError
from tests.ngram import reference

B = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-1.0\t<unk>
-99\t<s>\t-0.146128
-0.522879\t</s>
-0.522879\tgo\t-0.146128
-0.522879\thome\t-0.146128

\\2-grams:
-0.301030\t<s> go
-0.301030\tgo home
-0.301030\thome </s>

\\end\\
"""
UNIGRAMS = B.split("\\2-grams:")[0].replace("ngram 2=3\n", "") + "\\end\\\n"


def with_bigrams(*lines):
    return B.replace("2=3", f"2={3 + len(lines)}").replace("\n\\end", "\n".join(lines) + "\n\\end")


def go_home(path):
    return fstlm.score(path, ["go home"]).log10_prob


@pytest.mark.parametrize(
    "text",
    [
        B,
        B.replace("=", "=\t").replace("\n\n", "\n").replace("\n", "\n  "),
        B.replace("\t", " ").replace("\n", "\r\n").rstrip(),
        "The model runs from \\data\\\nto \\end\\\n" + B,
        "A preamble. The \\data\\ mark follows:\nngram 1=n\n\n" + B,
        B.replace("<s>", "!ENTER").replace("</s>", "!EXIT").replace("<unk>", "!!UNK"),
        with_bigrams("-0.2\t<s> <s>", "-0.2\t</s> go"),
        with_bigrams("-0.2\tgo unlisted", "-0.301030\tgo home"),
    ],
)
def test_variants_score_as_the_clean_model(write, text):
    assert reference.as_dict(fstlm.load(write("m.arpa", text))) == reference.as_dict(
        fstlm.load(write("b.arpa", B))
    )
    assert go_home(write("m.arpa", text)) == pytest.approx(-0.90309)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (B.replace("1=5", "1=6"), ":2: 1-grams: 6 declared, 5 found"),
        (B.replace("-0.301030\tgo", "0.2\tgo"), ":14: the log10 probability 0.2 is above zero"),
        (B.replace("-0.301030\tgo", "nan\tgo"), ":14: expected a number, not 'nan'"),
        (B.replace("go home", "go"), ":14: expected a probability, 2 words"),
        (B.replace("\\2-grams", "\\3-grams"), ":12: expected .2-grams"),
        (B[:-30], "stops before|expected a probability"),
        (B[:-8], ":15: the file stops before"),
        (with_bigrams("-0.5\tgo home"), "'go home' is listed twice"),
        ("go home\n", "not an ARPA model"),
        ("\\data\\\n\\end\\\n", "no words"),
    ],
)
def test_faults_get_their_line_and_cause(write, text, message):
    with pytest.raises(FstlmError, match=message):
        fstlm.load(write("m.arpa", text))


def test_rounding_noise_above_zero_becomes_zero(write, cli):
    path = write("m.arpa", B.replace("-0.301030\tgo", "0.000002\tgo"))
    assert "\n0.000000\tgo home\n" in cli("compile", path, "--to", "arpa").stdout
    assert "m.arpa:14: warning: a log10 probability just above zero" in cli("check", path).stdout


def test_a_history_without_an_entry_is_added_at_its_backed_off_value(write):
    text = B.replace("2=3\n", "2=3\nngram 3=1\n").replace("\\end", "\\3-grams:\n-0.1\thome go home\n\\end")
    assert reference.as_dict(fstlm.load(write("m.arpa", text)))["home", "go"][0] == pytest.approx(-0.669007)


def test_perplexity_with_and_without_unknown_words(write, cli):
    figures = json.loads(cli("score", write("b.arpa", B), "--json", stdin="go zzz\n").stdout)
    assert [figures[name] for name in ("words", "oov", "sentences")] == [2, 1, 1]
    assert [figures["perplexity"], figures["perplexity_with_oov"]] == pytest.approx([2.582, 4.536], abs=1e-3)


def test_each_word_is_explained(write, cli):
    tokens = json.loads(cli("score", write("b.arpa", B), "--per-word", stdin="go zzz\n").stdout)["tokens"]
    assert [tuple(token.values()) for token in tokens] == [
        ("go", -0.30103, False, 2),
        ("zzz", -1.146128, True, 1),
        ("</s>", -0.522879, False, 1),
    ]


def test_a_model_given_as_a_corpus_points_to_mix(write, cli):
    assert "fstlm mix" in cli("train", write("corpus.txt", B), status=1).stderr


def test_check_finds_histories_that_do_not_sum_to_one(write, cli):
    assert "no problems" in cli("check", write("b.arpa", B)).stdout
    assert (
        "after 'go' sum to 0.57" in cli("check", write("m.arpa", B.replace("go\t-0.146128", "go\t-1"))).stdout
    )


def test_a_unigram_model_loads_in_kenlm(write, tmp_path, library):
    assert go_home(write("u.arpa", UNIGRAMS)) == pytest.approx(-1.568637)
    fstlm.save(tmp_path / "u.arpa", tmp_path / "out.arpa")
    assert library("kenlm").Model(str(tmp_path / "out.arpa")).score("go home") == pytest.approx(-1.568637)


@pytest.mark.parametrize(("order", "closed"), [(1, False), (2, True), (3, False), (5, True)])
def test_the_peers_load_what_we_write(tmp_path, library, program, order, closed):
    sentences = reference.random_corpus(random.Random(order), words=20)
    model, path = fstlm.train(sentences[:30], order=order, closed=closed), str(tmp_path / "m.arpa")
    fstlm.save(model, path)
    kenlm = library("kenlm").Model(path)
    ours = fstlm.score(model, sentences)
    assert [kenlm.score(sentence) for sentence in sentences] == pytest.approx(
        ours.sentence_log10_probs, abs=1e-3
    )

    sphinx = library("pocketsphinx").NGramModel.readfile(path)
    assert sphinx.prob(["w0"]) * 4.3427e-5 == pytest.approx(reference.as_dict(model)["w0",][0], abs=1e-3)

    library("kaldilm")
    command = [sys.executable, "-m", "kaldilm", "--disambig-symbol=#0", path, tmp_path / "G.fst"]
    subprocess.run(command, check=True, capture_output=True)
    known = fstlm.score(model, sentences[:30])
    assert fstlm.score(tmp_path / "G.fst", sentences[:30]).log10_prob == pytest.approx(
        known.log10_prob, abs=1e-2
    )

    (tmp_path / "t.txt").write_text("".join(f"<s> {sentence} </s>\n" for sentence in sentences[:30]))
    irstlm = subprocess.run(
        [program("compile-lm"), path, f"--eval={tmp_path}/t.txt"], capture_output=True, text=True
    )
    assert f"PP={known.perplexity:.2f} " in irstlm.stdout


def test_other_toolkits_models_are_read_and_rewritten_for_kenlm(shared, tmp_path, library):
    paths = [
        path for pattern in ("*.lm", "*.arpa", "*.lm.gz") for path in (shared / "formats/arpa").rglob(pattern)
    ]
    assert len(paths) > 12
    for path in paths:
        model = fstlm.load(path)
        fstlm.save(model, tmp_path / "m.arpa")
        trie = model.trie
        sentences = list(fstlm.Corpus.of(trie.spell(node) for node in range(1, len(trie), 7)))
        kenlm = library("kenlm").Model(str(tmp_path / "m.arpa"))
        ours = fstlm.score(model, sentences).sentence_log10_probs
        assert [kenlm.score(sentence) for sentence in sentences] == pytest.approx(ours, abs=1e-3), path


def test_htks_escapes_are_read(write):
    htk = B.replace("<s>", "!ENTER").replace("</s>", "!EXIT").replace("go", r"\'em")
    model = fstlm.load(write("m.arpa", htk.replace("home", r"caf\303\251")))
    assert model.vocabulary.words[3:] == ["'em", "café"]
    assert model.log10_prob("'em café") == pytest.approx(-0.90309)
    assert "'em" in fstlm.load(write("m.arpa", htk)).vocabulary
    assert "école" in fstlm.load(write("m.arpa", B.replace("go", r"\303\211cole")), lower=True).vocabulary


def test_octal_bytes_that_are_not_utf8_need_their_encoding(write):
    path = write("m.arpa", B.replace("home", r"caf\351"))
    with pytest.raises(FstlmError, match=r"m.arpa:10: HTK's escapes.*--encoding"):
        fstlm.load(path)
    assert "café" in fstlm.load(path, encoding="latin-1").vocabulary


def test_a_backslash_is_a_letter_to_other_toolkits(write):
    assert r"ac\dc" in fstlm.load(write("m.arpa", B.replace("home", r"ac\dc"))).vocabulary


@pytest.mark.parametrize(
    ("text", "dropped", "finding"),
    [
        (with_bigrams("-1\tgo nowhere", "-1\tnowhere <s>"), "2 lines", ":16: warning: a word that is not"),
        (with_bigrams("-1\t</s> go"), "1 line", ":16: warning: a sentence marker inside"),
        (with_bigrams("-0.301030\tgo home"), "1 line", ":16: warning: an n-gram that is listed twice"),
        (B + "\n" + B, "14 lines", ":19: warning: text after \\end\\"),
        (
            B.replace("go home", "go home\t-0.5"),
            "1 unused backoff weight",
            ":14: note: a backoff weight on an n-gram",
        ),
        (
            B.replace("\t</s>", "\t</s>\t-0.5"),
            "1 unused backoff weight",
            ":8: note: a backoff weight on an n-gram",
        ),
    ],
)
def test_what_is_dropped_is_counted(write, cli, text, dropped, finding):
    path = write("m.arpa", text)
    assert f"m.arpa: dropped {dropped};" in cli("score", path, stdin="go home\n").stderr
    assert finding in cli("check", path).stdout
    assert reference.as_dict(fstlm.load(path)) == reference.as_dict(fstlm.load(write("b.arpa", B)))


def test_a_repeat_with_another_backoff_weight_is_refused(write):
    text = B.replace("1=5", "1=6").replace("-1.0\t<unk>", "-1.0\t<unk>\n-0.522879\tgo\t-0.7")
    with pytest.raises(FstlmError, match="'go' is listed twice, with different backoff weights"):
        fstlm.load(write("m.arpa", text))


@pytest.mark.parametrize("order", [1, 2, 4])
def test_every_line_below_the_top_order_has_a_backoff_column(tmp_path, order):
    model = fstlm.train(reference.random_corpus(random.Random(0), words=30), order=order)
    fstlm.save(fstlm.prune(model, threshold=1e-3), tmp_path / "m.arpa")
    *lower, top = (tmp_path / "m.arpa").read_text().split("-grams:\n")[1:]
    assert {line.count("\t") for section in lower for line in section.split("\n\n")[0].split("\n")} == {2}
    assert {line.count("\t") for line in top.split("\n\n")[0].split("\n")} == {1}


def test_words_with_one_hash_stay_two_words(write, tmp_path):
    one, other = "ckdrhgdhvfguksux", "ckdrhgdxvfguksuh"
    model = fstlm.load(write("m.arpa", B.replace("go", one).replace("home", other)))
    assert model.log10_prob(f"{one} {other}") == pytest.approx(-0.90309)
    assert fstlm.score(write("m.arpa", B.replace("go", one)), [other]).oov == 1
    assert dict(fstlm.count([one], [other, other], order=1).items())[other,] == 2
