"""Whether an FST is an n-gram model, and which."""

import random
import subprocess
from itertools import product

import pynini
import pytest

import fstlm
from fstlm import FstlmError, Network
from fstlm.ngram.from_network import from_network
from fstlm.text.corpus import Corpus
from fstlm.text.reading import PLAIN, Reading
from fstlm.wfst.formats import fst, fst_text
from fstlm.wfst.network import BackoffNetwork, DisambiguatedNetwork
from tests.ngram.reference import log10_prob, random_corpus
from tests.wfst.samples import STEEP_BACKOFF, network_of, probabilities, random_network

WORDS = ("a", "b", "c", "<unk>")
SENTENCES = [" ".join(words) for length in range(5) for words in product(("a", "b", "c", "z"), repeat=length)]
BOTH_FORMS = pytest.mark.parametrize("form", [fst, fst_text], ids=["binary", "text"])


def random_entries(seed, sharp):
    """{n-gram: (log10 probability, log10 backoff)}: pruned, not normalized, and with <unk> anywhere."""
    rng = random.Random(seed)
    order = 1 + seed % 4
    levels = [[(word,) for word in ("<s>", "</s>", *WORDS)]]
    for _ in range(order - 1):
        longer = [(*one, word) for one in levels[-1] for word in (*WORDS, "</s>") if one[-1] != "</s>"]
        levels.append([ngram for ngram in longer if rng.random() < 0.4] or longer[:1])
    extremes = [-99, -30, -1e-7, 0] if sharp else []
    entries = {}
    for ngram in (ngram for level in levels for ngram in level):
        score = -99 if ngram == ("<s>",) else rng.choice([*extremes, *[round(rng.uniform(-2, -0.2), 4)] * 4])
        backoffs = [*extremes, 7] * sharp + [0, *[round(rng.uniform(-1, 0.3), 4)] * 4]
        entries[ngram] = score, rng.choice(backoffs) if len(ngram) < order and ngram[-1] != "</s>" else 0
    return entries


def arpa_of(entries):
    levels = [[one for one in entries if len(one) == n] for n in range(1, max(map(len, entries)) + 1)]
    lines = ["\\data\\", *(f"ngram {n}={len(level)}" for n, level in enumerate(levels, 1))]
    for n, level in enumerate(levels, 1):
        lines += ["", f"\\{n}-grams:"]
        for ngram in level:
            score, backoff = entries[ngram]
            lines.append(f"{score}\t{' '.join(ngram)}" + f"\t{backoff}" * (backoff != 0))
    return "\n".join([*lines, "", "\\end\\", ""])


def scores(model, sentences=SENTENCES):
    corpus = Corpus.of(sentences)
    return list(corpus.sum_by_sentence(model.log10_probs(corpus)))


def close_to(entries):
    if entries["<unk>",][0] == -99:  # a closed model, in which an unknown word pays -100
        entries = entries | {("<unk>",): (-100, entries["<unk>",][1])}
    return pytest.approx([log10_prob(entries, one) for one in SENTENCES], rel=1e-5, abs=1e-4)


def run(program, folder, name, *arguments):
    subprocess.run([program(name), *arguments], cwd=folder, check=True, capture_output=True)


@BOTH_FORMS
@pytest.mark.parametrize("sharp", [False, True], ids=["mild", "sharp"])
def test_a_model_comes_back_with_the_same_scores(form, sharp, write, tmp_path):
    for seed in range(24):
        entries = random_entries(seed, sharp)
        form.write(fstlm.load(write("m.arpa", arpa_of(entries))).to_network(), tmp_path / "G")
        assert scores(from_network(form.read(tmp_path / "G", PLAIN))) == close_to(entries), seed


@pytest.mark.parametrize("options", [["--disambig-symbol=#0"], []], ids=["disambiguated", "plain"])
def test_arpa2fst_gives_the_same_model(options, program, write, tmp_path):
    for seed in (1, 2, 3, 5, 6, 7, 9, 10, 11):
        entries = random_entries(seed, sharp=False)
        write("m.arpa", arpa_of(entries))
        run(program, tmp_path, "arpa2fst", *options, "--write-symbol-table=words.txt", "m.arpa", "G.fst")
        assert scores(from_network(fst.read(tmp_path / "G.fst", PLAIN))) == close_to(entries), seed


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(
    "commands",
    [
        ["ngramread --ARPA m.arpa G.fst"],
        ["arpa2fst m.arpa G.fst"],
        ["arpa2fst --disambig-symbol=#0 m.arpa G.fst"],
        ["arpa2fst --disambig-symbol=#0 m.arpa A", "fstproject --project_type=output A G.fst"],
        ["fstminimizeencoded ours.fst G.fst"],
    ],
    ids=["opengrm", "plain", "disambiguated", "projected", "minimized"],
)
def test_other_programs_models_are_models(commands, order, program, tmp_path):
    sentences = random_corpus(random.Random(order), 25, words=12)
    model = fstlm.train(sentences, order=order)
    fstlm.save(model, tmp_path / "m.arpa")
    fst.write(model.to_network(), tmp_path / "ours.fst")
    for command in commands:
        run(program, tmp_path, *command.split())
    heard = [*sentences, *random_corpus(random.Random(9), words=14)]
    found = from_network(fst.read(tmp_path / "G.fst", PLAIN))
    assert scores(found, heard) == pytest.approx(scores(model, heard), abs=5e-3)  # minimizing rounds weights


def test_a_tenth_of_the_sentences_start_with_go(cli, write, tmp_path):
    cli("compile", write("m.arpa", STEEP_BACKOFF), "-o", tmp_path / "G.fst")
    for source in (tmp_path / "G.fst", fstlm.load(tmp_path / "m.arpa").to_fst()):
        drawn, expected = (list(fstlm.sample(one, 4000)) for one in (source, tmp_path / "m.arpa"))
        shares = [sum(one.startswith("go") for one in sentences) / 4000 for sentences in (drawn, expected)]
        assert shares[0] == pytest.approx(shares[1], abs=0.025)
        assert shares[0] < 0.25


@pytest.mark.parametrize(
    "text",
    [
        "0\n",
        "0 0 yes\n0 0 no\n0\n",
        "0 0 yes 0.1\n0 0 no 0.1\n0 0.1\n",
        "0 1 yes\n0 1 no\n1 0 <eps>\n0\n",
        "0 1 yes 1.386\n0 1 no 1.386\n1 0 <eps> 0.0\n0 0.693\n",
        "0 1 yes yes\n1 0 #0 <eps>\n0\n",
        "0 1 <eps> 0.693147\n0 1 yes 0.693147\n1 1 yes 0.693147\n1 0.693147\n",
    ],
)
def test_tiny_networks_are_not_models(text, write):
    assert not isinstance(fst_text.read(write("g.fst.txt", text), PLAIN), BackoffNetwork)


@BOTH_FORMS
def test_our_own_networks_stay_networks(form, tmp_path):
    loop = network_of([(0, 0, "yes", 0.25), (0, 0, "no", 0.25)], {0: 0.5})
    for network in (loop, *(random_network(seed, size=3) for seed in range(20))):
        form.write(network, tmp_path / "g")
        for found in (form.read(tmp_path / "g", PLAIN), Network.from_fst(network.to_fst())):
            assert type(found) is Network
            assert probabilities(found) == pytest.approx(probabilities(network), rel=1e-5)


def test_a_unigram_is_a_model_through_pynini():
    model = fstlm.train(["go home", "go"], order=1)
    found = from_network(Network.from_fst(pynini.Fst.from_pywrapfst(model.to_fst())))
    assert scores(found, ["home go"]) == pytest.approx(scores(model, ["home go"]))


def test_disambiguation_symbols_survive_a_copy(tmp_path):
    network = DisambiguatedNetwork.of(
        network_of([(0, 1, "", 0.5), (0, 2, "go", 0.5), (1, 2, "go", 1)], {2: 1})
    )
    fst.write(network, tmp_path / "G.fst")
    fst_text.write(fst.read(tmp_path / "G.fst", PLAIN), tmp_path / "G.txt")
    assert "#0\t<eps>" in (tmp_path / "G.txt").read_text()


def test_lowering_does_not_turn_a_model_into_a_network(tmp_path):
    fst.write(fstlm.train(["Call home", "call Home"]).to_network(), tmp_path / "G.fst")
    with pytest.raises(FstlmError, match="would merge"):
        fst.read(tmp_path / "G.fst", Reading(lower=True))
