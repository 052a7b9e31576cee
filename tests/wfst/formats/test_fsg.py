import subprocess

import pytest

import fstlm
from fstlm import FstlmError
from fstlm.text.reading import PLAIN
from fstlm.wfst.formats import fsg, pfsg
from tests.wfst.samples import network_of, probabilities, random_arpa

SHORT = "FSG_BEGIN\nN 3\nS 0\nF 2\n# a comment\nT 0 1 0.25 go\nT 1 2 1.0\nT 0 2 0 never\nFSG_END\n"


def test_short_keywords(write):
    assert probabilities(fsg.read(write("g.fsg", SHORT), PLAIN)) == {"go": 0.25}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FSG_END\n", "", "cut short"),
        ("T 1 2", "T 1 3", "g.fsg:7: '3' is not a state"),
        ("0.25", "-1", "g.fsg:6"),
    ],
)
def test_faults(write, old, new, message):
    with pytest.raises(FstlmError, match=message):
        fsg.read(write("g.fsg", SHORT.replace(old, new)), PLAIN)


def test_other_peoples_files(shared):
    found = {path.name: fsg.read(path, PLAIN) for path in (shared / "formats/fsg").rglob("*.fsg")}
    assert len(found) == 8
    assert probabilities(found["goforward.fsg"])["go forward ten meters"] == pytest.approx(0.045)


def test_a_zero_weight_leaves_no_path(write, tmp_path):
    fstlm.save(write("g.jsgf", "public <a> = /3/ yes | /1/ no | /0/ maybe;"), tmp_path / "g.fsg")
    assert probabilities(fsg.read(tmp_path / "g.fsg", PLAIN)) == pytest.approx({"yes": 0.75, "no": 0.25})


def test_pocketsphinx_decodes_through_epsilon_chains_tiny_weights_and_backoff(
    library, program, write, tmp_path
):
    pocketsphinx = library("pocketsphinx")
    subprocess.run([program("flite"), "-voice", "slt", "-t", "go home", "-o", tmp_path / "a.wav"], check=True)
    dictionary = write("d.dict", "go G OW\nhome HH OW M\nstop S T AA P\n")
    chain = [
        (state, state + 1, word, 0.9) for state, word in enumerate(["", "", "go", "", "", "", "home", ""])
    ]
    grammar = network_of([*chain, (0, 8, "stop", 1e-300), (0, 8, "<unk>", 0.1)], {8: 0.5})
    model = fstlm.load(write("m.arpa", random_arpa(1, ("go", "home", "stop")))).to_network()
    assert model.costs.min() < 0
    for network in (grammar, model):
        fsg.write(network, tmp_path / "g.fsg")
        settings = {"fsg": str(tmp_path / "g.fsg"), "dict": str(dictionary), "bestpath": False}
        decoder = pocketsphinx.Decoder(loglevel="ERROR", **settings)
        decoder.start_utt()
        decoder.process_raw((tmp_path / "a.wav").read_bytes()[44:], full_utt=True)
        decoder.end_utt()
        assert decoder.hyp().hypstr == "go home"


CALLING = """name TOP
nodes 4 NULL call DEPT NULNOD
initial 0
final 3
transitions 4
0 1 -6932
0 2 -6932
1 2 0
2 3 0
name DEPT
nodes 4 NULL NULL spa desk
initial 0
final 1
transitions 4
0 2 -13864  0 3 -2877
2 1 0  3 1 0
"""


def test_a_pfsg_calls_another(write):
    found = probabilities(pfsg.read(write("g.pfsg", "version 1.2\n" + CALLING), PLAIN))
    assert found == pytest.approx(
        {"call spa": 0.125, "call desk": 0.375, "spa": 0.125, "desk": 0.375}, rel=1e-3
    )


def test_pfsgs_may_not_call_one_another_in_a_circle(write):
    with pytest.raises(FstlmError, match="TOP > DEPT"):
        pfsg.read(write("g.pfsg", CALLING.replace("spa", "TOP")), PLAIN)


def test_an_fsg_that_would_have_no_sentence_is_not_written(tmp_path):
    with pytest.raises(FstlmError, match="every sentence needs a wildcard"):
        fsg.write(network_of([(0, 1, "call", 1), (1, 2, "<unk>", 1)], {2: 1}), tmp_path / "g.fsg")
    assert not (tmp_path / "g.fsg").exists()
