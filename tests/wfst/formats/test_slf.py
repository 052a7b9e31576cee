import math

import pytest

import fstlm
from fstlm import FstlmError
from fstlm.text.reading import PLAIN
from fstlm.wfst.formats import slf
from fstlm.wfst.nbest import best_sentences
from tests.wfst.samples import paths, probabilities, random_network

YES_OR_NO = """N=4 L=4
I=0 W=!NULL
I=1 W=yes
I=2 W=no
I=3 W=!NULL
J=0 S=0 E=1 l={}
J=1 S=0 E=2 l={}
J=2 S=1 E=3
J=3 S=2 E=3
"""


@pytest.mark.parametrize(
    ("header", "scores"),
    [("", map(math.log, (0.1, 0.01))), ("base=10\n", (-1, -2)), ("base=0\n", (0.1, 0.01))],
)
def test_bases(write, header, scores):
    network = slf.read(write("g.slf", header + YES_OR_NO.format(*scores)), PLAIN)
    assert probabilities(network) == pytest.approx({"yes": 0.1, "no": 0.01})


def test_sub_lattices_and_uniform_links(write):
    answer = YES_OR_NO.replace(" l={}", "")
    twice = "SUBLAT=twice\nN=2 L=1\nI=0 L=yes\nI=1 L=yes\nJ=0 S=0 E=1\n.\n"
    main = "NODES=3 LINKS=3\nI=0\nI=1 L=twice\nI=2 WORD=end\nJ=0 START=0 END=1\nJ=1 S=1 E=2\nJ=2 S=0 E=2\n.\n"
    found = probabilities(slf.read(write("g.slf", f"SUBLAT=yes\n{answer}.\n{twice}{main}"), PLAIN))
    pairs = {f"{one} {other} end": 1 / 8 for one in ("yes", "no") for other in ("yes", "no")}
    assert found == pytest.approx({"end": 0.5, **pairs})


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"\303\245ka", "åka"),
        ('"new york"', "new york"),
        (r"a\ b", "a b"),
        ("'em", "'em"),
        (r"'a\'b' # c", "a'b"),
    ],
)
def test_strings(write, written, read):
    network = slf.read(write("g.slf", f"# note\nN=2 L=1\nI=0\nI=1\nJ=0 S=0 E=1 x=y W={written}"), PLAIN)
    assert probabilities(network) == {read: 1}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L=4", "L=5", "g.slf:1: 5 links declared, 4 found"),
        ("E=2", "E=9", "g.slf:7: '9' is not a node from 0 to 3"),
        ("l=-2", "l=-2,5", "g.slf:7: '-2,5' is not a number"),
        ("W=no", r"W=\345", "g.slf:4: .* --encoding"),
        ("W=no", "L=no", "g.slf:4: the sub-lattice 'no' is not defined"),
        ("I=2 W=no\n", "", "g.slf:1: 4 nodes declared, 3 found"),
        ("S=0 E=2", "S=1 E=3", "nodes 0, 2 have none"),
    ],
)
def test_faults_name_their_line(write, old, new, message):
    with pytest.raises(FstlmError, match=message):
        slf.read(write("g.slf", YES_OR_NO.format(-1, -2).replace(old, new)), PLAIN)


def test_words_are_written_on_nodes_between_one_start_and_one_end(tmp_path):
    slf.write(random_network(5), tmp_path / "g.slf")
    lines = [
        dict(field.split("=") for field in line.split())
        for line in (tmp_path / "g.slf").read_text().splitlines()
    ]
    nodes, links = {line["I"] for line in lines if "I" in line}, [line for line in lines if "J" in line]
    assert not any("W" in link for link in links)
    assert [len(nodes - {link[end] for link in links}) for end in "SE"] == [1, 1]


def test_a_lattice_keeps_its_scores_apart(write):
    words = ["<s>", "the(2)", "[NOISE]", "<sil>", "<UNK>", "!SENT_END"]
    links = "".join(f"J={at} S={at} E={at + 1} W={word} a=-{at} l=-1\n" for at, word in enumerate(words))
    nodes = "".join(f"I={at}\n" for at in range(7))
    lattice = slf.read_lattice(
        write("u.1.lat", f"base=10 lmscale=9 wdpenalty=-1\nN=7 L=6\n{nodes}{links}"), PLAIN
    )
    best = best_sentences(lattice.network, 9)
    assert (lattice.id, lattice.lm_scale, list(best.sentences)) == ("u.1", 9, ["the <unk>"])
    found = [*best.costs, *best.total(lattice.acoustic_costs), lattice.word_penalty]
    assert found == pytest.approx([6 * math.log(10), 15 * math.log(10), -math.log(10)])


def test_other_peoples_lattices(shared):
    lattice = slf.read_lattice(shared / "formats/slf/theanolm/lattice.slf", PLAIN)
    assert (lattice.id, lattice.lm_scale, lattice.word_penalty) == ("utterance 123", 12.3, 0.7)
    assert "it didn't elaborate" in paths(lattice.network)
    lattice = slf.read_lattice(shared / "formats/slf/sphinx4/correct.slf", PLAIN)
    assert len(set(best_sentences(lattice.network, 10).sentences)) == 10


@pytest.mark.parametrize(
    ("grammar", "network"),
    [
        ("julius-slf2dfa/test1/test.grammar", "julius-slf2dfa/test1/test.slf"),
        ("julius-slf2dfa/test2/ex.grammar", "julius-slf2dfa/test2/ex.slf"),
        ("pizza/resources/gram", "pizza/resources/wdnet"),
    ],
)
def test_hparse_networks_have_their_grammars_sentences(shared, grammar, network):
    compiled = fstlm.compile(fstlm.load(shared / "formats/htk" / grammar, "htk"))
    assert set(paths(slf.read(shared / "formats/htk" / network, PLAIN), 6)) == set(paths(compiled, 6))


def recognizer_scores(lattice):
    best = best_sentences(lattice.network, 9)
    costs = lattice.lm_scale * best.costs + best.total(lattice.acoustic_costs + lattice.fixed_costs)
    return dict(zip(best.sentences, lattice.word_penalty * best.sentences.lengths - costs))


def test_pronunciation_scores_count(write):
    text = "prscale=2\n" + YES_OR_NO.format("-1 a=-10 r=-2.5", "-1 a=-11 r=0")
    assert recognizer_scores(slf.read_lattice(write("u.slf", text), PLAIN)) == {"yes": -16, "no": -12}


def test_silence_pays_the_word_penalty_and_may_be_a_word_of_the_model(write):
    text = "wdpenalty=-10\n" + YES_OR_NO.format(-1, -2).replace("S=1 E=3", "S=1 E=3 W=sil")
    assert recognizer_scores(slf.read_lattice(write("u.slf", text), PLAIN)) == {"yes": -21, "no": -12}
    lattice = slf.read_lattice(write("u.slf", text), PLAIN, {"sil", "!NULL"})
    assert (set(paths(lattice.network)), lattice.fixed_costs) == ({"yes sil", "no"}, None)


def test_a_default_model_has_no_unknown_word(tmp_path):
    fstlm.save(fstlm.train(["go home", "stop"]), tmp_path / "m.slf")
    text = (tmp_path / "m.slf").read_text()
    assert "W=home" in text and "<unk>" not in text
