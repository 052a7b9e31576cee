"""Print the tables of docs/results-rescoring.md.

Usage: python scripts/reproduce/rescoring.py DATA_FOLDER

The folder holds dstc2/ ({train,dev,test}.jsonl and classes/), librispeech-nbest/dev_other.jsonl and
swda/train.txt. Everything is trained on train and tuned on dev; test is only measured.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import fstlm
from fstlm.text.turns import Turn
from fstlm.text.vocabulary import UNKNOWN


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def row(name: str, given: list[Turn], results: list[Turn]) -> None:
    """Intervals draw whole speakers, since a speaker's turns are far from independent."""
    rates = fstlm.wer(results, by_speaker=True)
    cells = [name, f"{rates.wer:.2f}", "{:.2f} to {:.2f}".format(*rates.interval), "", "", ""]
    if results is not given and (change := fstlm.wer(given, results, by_speaker=True).comparison):
        interval = "{:+.2f} to {:+.2f}".format(*change.interval)
        cells[3:] = f"{change.difference:+.2f}", interval, f"{change.relative_change:+.1f}%"
    print(f"| {' | '.join(cells)} |", flush=True)


def oracle(turns: list[Turn]) -> list[Turn]:
    from rapidfuzz.distance.Levenshtein import distance

    def best(turn: Turn) -> Turn:
        said = (turn.ref or "").split()
        return replace(turn, hyps=sorted(turn.hyps or (), key=lambda hyp: distance(said, hyp.text.split())))

    return list(map(best, turns))


def perplexity(model: Any, turns: list[Turn]) -> float:
    """Of the references that are not empty, in their states if the model has some, without unknown words."""
    turns = [turn for turn in turns if turn.ref]
    corpus = fstlm.Corpus.of([turn.ref for turn in turns], model.vocabulary)
    if isinstance(model, fstlm.StateModel):
        log10_probs = model.log10_probs_in_states(corpus, [turn.state for turn in turns])
    else:
        log10_probs = model.log10_probs(corpus)
    return float(10 ** -np.mean(log10_probs[corpus.tokens != UNKNOWN]))


def dstc2(folder: Path) -> None:
    train, dev, test = (fstlm.load(folder / f"{name}.jsonl") for name in ("train", "dev", "test"))
    words, classes = fstlm.train(train), fstlm.train(train, classes=folder / "classes")
    adapted = fstlm.adapt(train, dev=dev, classes=folder / "classes")
    header("DSTC2 test", "WER", "95% interval", "Change", "95% interval", "Relative")
    row("Recognizer's first", test, test)
    for name, model, confusions in (
        ("Word trigram", words, None),
        ("Class trigram", classes, None),
        ("State-adapted", replace(adapted, grammars={}), None),
        ("With induced grammars", adapted, None),
        ("With confusions", adapted, train),
        ("With confusions, without classes", fstlm.adapt(train, dev=dev), train),
    ):
        row(name, test, fstlm.rescore(test, fstlm.tune(dev, model, confusions=confusions)))
    row("Oracle: best of the 10", test, oracle(test))

    header("Perplexity", "Dev", "Test")
    models = {
        "Word trigram": words,
        "Class trigram": classes,
        "General": adapted.general,
        "State-adapted": adapted,
    }
    figures = {
        name: np.array([perplexity(model, dev), perplexity(model, test)]) for name, model in models.items()
    }
    for name, values in figures.items():
        print("| {} | {:.2f} | {:.2f} |".format(name, *values))
    change = 100 * (figures["State-adapted"] / figures["General"] - 1)
    print("| State-adapted against general | {:+.1f}% | {:+.1f}% |".format(*change))


def librispeech(lists: Path, text: Path) -> None:
    """Each third of the speakers is tested once, with one other for tuning and the last for confusions."""
    turns = [replace(turn, speaker=turn.id.split("-")[0]) for turn in fstlm.load(lists)]
    speakers, model = sorted({turn.speaker for turn in turns}), fstlm.train(text)
    thirds = [[turn for turn in turns if turn.speaker in speakers[part::3]] for part in range(3)]
    given = [turn for third in thirds for turn in third]
    header("LibriSpeech dev-other", "WER", "95% interval", "Change", "95% interval", "Relative")
    row("Recognizer's first", given, given)
    for name, learns in (("Switchboard trigram", False), ("With confusions offered", True)):
        results = []
        for part, test in enumerate(thirds):
            rescorer = fstlm.tune(thirds[part - 1], model, confusions=thirds[part - 2] if learns else None)
            results += fstlm.rescore(test, rescorer)
        row(name, given, results)
    row("Oracle: best of the 10", given, oracle(given))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    data = Path(sys.argv[1])
    dstc2(data / "dstc2")
    librispeech(data / "librispeech-nbest/dev_other.jsonl", data / "swda/train.txt")
