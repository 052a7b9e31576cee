"""A monophone model of eight words, trained by Kaldi's own programs on flite's speech."""

import os
import random
import subprocess
import sys
from pathlib import Path

from tests.recognizers.speech import speak

LEXICON = {
    "go": "G OW",
    "move": "M UW V",
    "left": "L EH F T",
    "right": "R AY T #1",
    "write": "R AY T #2",
    "five": "F AY V",
    "six": "S IH K S",
    "steps": "S T EH P S",
}
SAID = ["go left five steps", "move right six steps", "go right"]
GRAMMAR = "#JSGF V1.0; grammar g; public <s> = (go | move) (left | right) [(five | six) steps];"
TOPOLOGY = """<Topology> <TopologyEntry> <ForPhones> {} </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.75 <Transition> 1 0.25 </State>
<State> 1 <PdfClass> 1 <Transition> 1 0.75 <Transition> 2 0.25 </State>
<State> 2 </State> </TopologyEntry> </Topology>"""
TRAINING = """
for name in L L_disambig; do
    fstcompile --isymbols=lang/phones.txt --osymbols=lang/words.txt $name.txt |
        fstarcsort --sort_type=olabel > lang/$name.fst
done
compute-mfcc-feats --dither=0.1 scp:train.scp ark:train.ark
compute-mfcc-feats --dither=0.1 scp:test.scp ark:feats.ark
gmm-init-mono --train-feats=ark:train.ark topo 13 exp/final.mdl exp/tree
compile-train-graphs exp/tree exp/final.mdl lang/L.fst ark:train.int ark:graphs
align-equal-compiled ark:graphs ark:train.ark ark:ali
for round in 1 2 3 4; do
    gmm-acc-stats-ali exp/final.mdl ark:train.ark ark:ali stats
    gmm-est --min-gaussian-occupancy=3 exp/final.mdl stats exp/final.mdl
    gmm-align-compiled --beam=1000 --acoustic-scale=0.1 exp/final.mdl ark:graphs ark:train.ark ark:ali
done
"""


def run(script, folder, program, **variables):
    path = [Path(program("compile-graph")).parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = os.environ | variables | {"PATH": os.pathsep.join(map(str, path))}
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def lexicon_arcs(disambiguated):
    """Silence starts and ends each utterance."""
    yield from ("0 1 SIL <eps>", "1 2 SIL <eps>", "2")
    if disambiguated:
        yield "1 1 #0 #0"
    for number, (word, spelling) in enumerate(LEXICON.items(), 1):
        phones = [phone for phone in spelling.split() if disambiguated or "#" not in phone]
        states = [1, *(10 * number + step for step in range(1, len(phones))), 1]
        for step, phone in enumerate(phones):
            yield f"{states[step]} {states[step + 1]} {phone} {'<eps>' if step else word}"


def train(folder, program):
    rng = random.Random(0)
    phones = [
        "SIL",
        *sorted({one for spelling in LEXICON.values() for one in spelling.split()} - {"#1", "#2"}),
    ]
    # Numbered otherwise than fstlm would.
    words, symbols = ["<eps>", *LEXICON, "#0", "<s>", "</s>"], ["<eps>", *phones, "#0", "#1", "#2"]
    lessons = [" ".join(rng.sample(list(LEXICON), 1 + number // 8)) for number in range(32)]
    lines = {
        "lang/words.txt": (f"{word} {number}" for number, word in enumerate(words)),
        "lang/phones.txt": (f"{phone} {number}" for number, phone in enumerate(symbols)),
        "lang/phones/disambig.int": map(str, range(len(phones) + 1, len(symbols))),
        "topo": [TOPOLOGY.format(" ".join(map(str, range(1, len(phones) + 1))))],
        "L.txt": lexicon_arcs(False),
        "L_disambig.txt": lexicon_arcs(True),
        "train.int": (
            f"u{number:02} " + " ".join(str(words.index(word)) for word in text.split())
            for number, text in enumerate(lessons)
        ),
    }
    for name, texts in (("train", lessons), ("test", SAID)):
        paths = (speak(program("flite"), text, folder / f"{text}.wav", "kal16") for text in texts)
        lines[f"{name}.scp"] = [f"u{number:02} {path.name}" for number, path in enumerate(paths)]
    (folder / "lang" / "phones").mkdir(parents=True)
    (folder / "exp").mkdir()
    for name, content in lines.items():
        (folder / name).write_text("\n".join(content) + "\n")
    run(TRAINING, folder, program)
    return folder
