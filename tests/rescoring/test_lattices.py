import re
import shlex
import subprocess

import numpy as np
import pytest

import fstlm
from fstlm.rescoring import lattices
from fstlm.rescoring.formats.nbest_files import ListsFile

WORDS = ["a", "b", "c", "d"]


def random_sentences(seed):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(1, 6))) for _ in range(40)]


def archive(write, labels, count=12):
    """Random lattices, and for each the (words, graph cost, acoustic cost) of all its paths."""
    rng, text, all_paths = np.random.default_rng(0), "", []
    for number in range(count):
        text += f"utt{number}\n"
        reaching = [[((), 0, 0)], [], [], [], []]
        for source in range(4):
            for target in (source + 1, source + 1, min(source + 2, 4)):
                label, (graph, acoustic) = rng.choice(list(labels)), rng.uniform(0, 4, 2).round(3)
                text += f"{source} {target} {label} {graph},{acoustic},\n"
                reaching[target] += [
                    ((*w, labels[label]), g + graph, a + acoustic) for w, g, a in reaching[source]
                ]
        text += "4 0.5,0.25,\n\n"
        all_paths.append([(" ".join(filter(None, w)), g + 0.5, a + 0.25) for w, g, a in reaching[4]])
    return write("lat.txt", text), all_paths


def scores(turns):
    return [{hyp.text: pytest.approx(hyp.score, abs=2e-3) for hyp in turn.hyps} for turn in turns]


@pytest.mark.parametrize("settings", [{"lm_weight": [2, -0.5], "word_bonus": 1}, {"replace_lm": True}])
def test_the_best_sentences_are_those_of_all_paths_rescored(write, settings, monkeypatch):
    monkeypatch.setattr(lattices, "_BATCH_ARCS", 50)
    path, all_paths = archive(write, {word: word for word in [*WORDS, "zzz"]} | {"<eps>": ""})
    models = [fstlm.train(random_sentences(1)), fstlm.train(random_sentences(2), order=2)]
    lists = [{"hyps": [{"text": w, "lm": -g, "am": -a} for w, g, a in paths]} for paths in all_paths]
    expected = []
    for turn in fstlm.rescore(lists, lm=models, **settings):
        best = {}
        for hyp in turn.hyps:
            best.setdefault(hyp.text, hyp.score)
        expected.append(dict(list(best.items())[:3]))
    assert scores(fstlm.rescore(path, lm=models, count=3, **settings)) == expected
    again = fstlm.rescore(path, lm=models, as_lattices=True, **settings)
    assert scores(lattices.best_turns(again, 3)) == expected


def test_an_htk_lattice_keeps_its_scales(write):
    header = "VERSION=1.0\nlmscale=10 wdpenalty=-2\nN=2 L=2\nI=0\nI=1\n"
    path = write("call.slf", f"{header}J=0 S=0 E=1 W=a a=-50 l=-1\nJ=1 S=0 E=1 W=b a=-45 l=-2\n")
    (turn,) = ListsFile(path).turns()
    assert [(hyp.text, hyp.score, hyp.am, hyp.lm) for hyp in turn.hyps] == [
        ("a", -62, -50, -1),
        ("b", -67, -45, -2),
    ]
    model = fstlm.train(["b"] * 30 + ["a"])
    (best,) = fstlm.rescore(path.parent, lm=model, lm_weight=10, count=1)
    total = -67 + 10 * np.log(10) * fstlm.score(model, ["b"]).log10_prob
    assert (best.id, scores([best])) == ("call", [{"b": total}])


def test_a_lattice_without_a_path_is_an_empty_list(write):
    path, model = write("lat.txt", "empty\n\nfull\n0 1 a 1,1,\n1\n\n"), fstlm.train(["a"])
    assert [len(turn.hyps) for turn in fstlm.rescore(path, lm=model)] == [0, 1]
    assert [one.id for one in fstlm.rescore(path, lm=model, as_lattices=True)] == ["empty", "full"]
    with pytest.raises(fstlm.FstlmError, match="a lattice cannot hold"):
        fstlm.rescore(path, fstlm.Rescorer({"recognizer": 1, "grammar": 1}), as_lattices=True)


def test_kaldi_reads_our_lattices_and_rescores_to_the_same_costs(cli, write, program, tmp_path):
    symbols = ["<eps>", *WORDS, "<unk>", "<s>", "</s>"]
    words = write("words.txt", "".join(f"{word} {number}\n" for number, word in enumerate(symbols)))
    path, _ = archive(write, {str(number): word for number, word in enumerate(["", *WORDS])})
    model = fstlm.train(random_sentences(1))
    fstlm.save(model, tmp_path / "m.arpa")
    arpa = (tmp_path / "m.arpa").read_text()
    write(
        "ids.arpa", re.sub(r"(?<=[\t ])(?:[a-d]|<\S+>)(?=\s)", lambda word: str(symbols.index(word[0])), arpa)
    )
    cli("rescore", path, "--lm", tmp_path / "m.arpa", "--words", words, "-o", tmp_path / "ours.lat")
    for name, *arguments in (
        ("arpa-to-const-arpa", "--bos-symbol=6", "--eos-symbol=7", "--unk-symbol=5", "ids.arpa", "G.carpa"),
        ("lattice-lmrescore-const-arpa", "ark,t:lat.txt", "G.carpa", "ark,t:theirs.lat"),
        ("lattice-copy", "ark,t:ours.lat", "ark,t:copied.lat"),
    ):
        subprocess.run([program(name), *arguments], cwd=tmp_path, check=True, capture_output=True)
    ours, theirs = (ListsFile(tmp_path / name).turns(count=5) for name in ("copied.lat", "theirs.lat"))
    assert len(ours) == 12
    assert scores(ours) == [{hyp.text: hyp.score for hyp in turn.hyps} for turn in theirs]


def test_without_a_model_lattices_become_lists(cli, write):
    path = write("lat.txt", "utt\n0 1 go 1,2,\n0 1 stop 1,1,\n0 1 wait 5,5,\n1 0,0,\n\n")
    (turn,) = fstlm.rescore(path, count=2)
    assert [(hyp.text, hyp.score) for hyp in turn.hyps] == [("stop", -2), ("go", -3)]
    assert cli("rescore", path, "--to", "trn").stdout == "stop (utt)\n"


def test_a_noise_that_the_model_knows_is_scored_as_kaldi_scores_it(cli, write, program, tmp_path):
    symbols = ["<eps>", "[noise]", "go", "home", "<unk>", "<s>", "</s>"]
    write("words.txt", "".join(f"{word} {number}\n" for number, word in enumerate(symbols)))
    path = write("lat.txt", "u\n0 1 2 1,1,\n1 2 1 2,1,\n2 3 3 3,1,\n3 0,0,\n\n")
    fstlm.save(fstlm.train(["go [noise] home", "go home", "home"], order=2), arpa := tmp_path / "m.arpa")
    words = "(?<=[\t ])(?:" + "|".join(map(re.escape, symbols)) + r")(?=\s)"
    write("ids.arpa", re.sub(words, lambda word: str(symbols.index(word[0])), arpa.read_text()))
    cli("rescore", path, "--lm", arpa, "--lm-weight", -1, "-o", tmp_path / "ours.lat")
    for name, *arguments in (
        ("arpa-to-const-arpa", "--bos-symbol=5", "--eos-symbol=6", "--unk-symbol=4", "ids.arpa", "G.carpa"),
        ("lattice-lmrescore-const-arpa", "--lm-scale=-1", "ark,t:lat.txt", "G.carpa", "ark,t:theirs.lat"),
    ):
        subprocess.run([program(name), *arguments], cwd=tmp_path, check=True, capture_output=True)
    ours, theirs = (ListsFile(tmp_path / name).turns({"[noise]"}) for name in ("ours.lat", "theirs.lat"))
    assert scores(ours) == [{"go [noise] home": theirs[0].hyps[0].score}]
    assert "left out of its paths ([noise])" in cli("rescore", path).stderr


@pytest.mark.parametrize(
    ("header", "links", "expected"),
    [
        ("", ["0 2 read a=-10 r=-2.5", "0 2 red a=-11"], {"red": -11, "read": -12.5}),
        ("prscale=0.2", ["0 2 read a=-10 r=-2.5", "0 2 red a=-11"], {"read": -10.5, "red": -11}),
        ("wdpenalty=-10", ["0 1 sil a=-2", "1 2 no a=-7", "0 2 know a=-12"], {"know": -22, "no": -29}),
    ],
)
def test_pronunciations_and_the_penalty_of_silence_count(write, header, links, expected):
    lines = ["J={} S={} E={} W={}".format(row, *link.split(maxsplit=2)) for row, link in enumerate(links)]
    path = write("u.slf", "\n".join([header, f"start=0 end=2\nN=3 L={len(links)}\nI=0\nI=1\nI=2", *lines]))
    assert scores(fstlm.rescore(path)) == [expected]
    assert [fstlm.rescore(path, count=1)[0].hyps[0].text] == list(expected)[:1]
    assert scores(lattices.best_turns(fstlm.rescore(path, as_lattices=True), 2)) == [expected]


def test_the_advice_for_a_compressed_binary_archive_works_in_kaldi(
    cli, write, program, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write("lat.txt", "u\n0 1 7 1,2,\n1 0,0,\n\n")
    subprocess.run([program("lattice-copy"), "ark,t:lat.txt", "ark:|gzip > lat.1.gz"], check=True)
    name, *arguments = shlex.split(cli("rescore", "lat.1.gz", status=1).stderr.split("convert it with")[1])
    assert "7\t1,2," in subprocess.check_output([program(name), *arguments], text=True)
