import gzip
import re
import subprocess

import numpy as np
import pytest

import fstlm
from fstlm import FstlmError
from fstlm.text.reading import PLAIN, Reading
from fstlm.wfst.composition import compose
from fstlm.wfst.formats import kaldi_lattice
from fstlm.wfst.lattice import Lattice
from fstlm.wfst.nbest import best_sentences
from tests.wfst.samples import paths, random_arpa, random_network

WORDS = "<eps> 0\ngo 1\nhome 2\n!SIL 3\n"
COMPACT = "u1 \n0\t1\t1\t1,10,4_4_5\n1\t2\t3\n2\t3\t2\t2,20,\n1\t0.5,5,\n3\n\nempty \n\n7 \n0\n\n"
PLAIN_ARCS = "u1\n0 1 4 1 1,10\n1 2 9 3\n2 3 5 2 2,20\n1 0.5,5\n3\nempty\n\n\n7\n0"
IN_WORDS = (
    COMPACT.replace("\t1\t1,", "\tgo\t1,").replace("2\t3\n", "2\t<eps>\n").replace("\t2\t2,", "\thome\t2,")
)


def scores(lattice):
    best = best_sentences(lattice.network, 1000)
    return dict(zip(best.sentences, zip(best.costs, best.total(lattice.acoustic_costs))))


@pytest.mark.parametrize("text", [COMPACT, PLAIN_ARCS, IN_WORDS], ids=["compact", "plain", "words"])
def test_forms(write, text):
    write("words.txt", WORDS)
    found = {lattice.id: scores(lattice) for lattice in kaldi_lattice.read(write("lat.txt", text), PLAIN)}
    assert found == {"u1": {"go": (1.5, 15), "go home": (3, 30)}, "empty": {}, "7": {"": (0, 0)}}


def test_split_words_stay_in_their_lattice(write):
    text = "one\n0 1 a/b/c 1,2,\n1\n\ntwo\n0 1 d/e 3,4,\n1\n"
    found = kaldi_lattice.read(write("lat.txt", text), Reading(strip_punctuation=True))
    assert list(map(scores, found)) == [{"a b c": (1, 2)}, {"d e": (3, 4)}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COMPACT, "no symbol table"),
        (IN_WORDS.replace("2,20", "2,x"), "lat.txt:4: 'x' is not a number"),
        ("0 1 go\n1\n", "lat.txt:1: expected the id"),
        (b"u1 \xd6\xfd\xb2\x7e\x06\0\0\0", "lattice-copy"),
    ],
)
def test_faults(write, text, message):
    with pytest.raises(FstlmError, match=message):
        kaldi_lattice.read(write("lat.txt", text), PLAIN)


def test_kaldi_reads_our_lattices_and_rescores_them_as_we_do(program, write, tmp_path):
    model = fstlm.load(write("m.arpa", random_arpa(2)))
    fstlm.save(model, tmp_path / "G.fst")
    networks = [random_network(seed, cyclic=False, size=6) for seed in range(20)]
    lattices = [Lattice(f"u {at}", one, np.zeros(one.arc_count)) for at, one in enumerate(networks)]
    kaldi_lattice.write(lattices, tmp_path / "in.txt", tmp_path / "words.txt")
    ids = dict(line.split() for line in (tmp_path / "words.txt").read_text().splitlines())
    write("m.int", re.sub(r"(?<=\s)\S+", lambda found: ids.get(found[0], found[0]), random_arpa(2)))
    markers = [
        f"--{name}-symbol={ids[word]}" for name, word in (("bos", "<s>"), ("eos", "</s>"), ("unk", "<unk>"))
    ]
    for command in (
        ["arpa-to-const-arpa", *markers, "m.int", "G.carpa"],
        ["lattice-lmrescore-const-arpa", "ark,t:in.txt", "G.carpa", "ark,t:compact.txt"],
        ["lattice-copy", "--write-compact=false", "ark,t:compact.txt", "ark,t:plain.txt"],
    ):
        subprocess.run([program(command[0]), *command[1:]], cwd=tmp_path, check=True, capture_output=True)
    for name in ("compact.txt", "plain.txt"):
        rescored = kaldi_lattice.read(tmp_path / name, PLAIN)
        assert [lattice.id for lattice in rescored] == [f"u_{at}" for at in range(20)]
        for network, theirs in zip(networks, rescored):
            ours = {text: min(costs) for text, costs in paths(compose(network, model).network, 9).items()}
            assert {text: cost for text, (cost, _) in scores(theirs).items()} == pytest.approx(ours, abs=5e-3)


def test_round_trip(write, tmp_path):
    lattices = kaldi_lattice.read(write("in.txt", IN_WORDS), PLAIN)
    kaldi_lattice.write(lattices, tmp_path / "out.txt")
    assert list(map(scores, kaldi_lattice.read(tmp_path / "out.txt", PLAIN))) == list(map(scores, lattices))


def test_a_word_of_the_model_is_no_filler(write):
    path = write("lat.txt", "u\n0 1 [noise] 1,1,\n1 2 [cough] 1,1,\n2 3 go 1,1,\n3\n")
    (lattice,) = kaldi_lattice.read(path, PLAIN, model_words={"[noise]"})
    assert scores(lattice) == {"[noise] go": (3, 3)}


def test_a_compressed_binary_archive_needs_gunzip(write):
    with pytest.raises(FstlmError, match=r'"ark:gunzip -c \S+lat.1.gz \|"'):
        kaldi_lattice.read(write("lat.1.gz", gzip.compress(b"u1 \xd6\xfd\xb2\x7e\x06\0\0\0")), PLAIN)
