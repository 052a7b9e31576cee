"""The figures on estimation in docs/results.md.

python scripts/reproduce/estimation.py DATA_FOLDER
"""

import sys
from pathlib import Path
from statistics import mean

import fstlm
from fstlm.ngram.smoothers import SMOOTHERS

GRAMMAR = Path(__file__).parents[2] / "grammars/tourist/tourist.ebnf"


def smoothers(data: Path) -> None:
    counts = fstlm.count(data / "swda/train.txt")
    print("| Smoothing | Perplexity |\n|---|--:|")
    for name in SMOOTHERS:
        model = fstlm.train(counts, smoothing=name)
        print(f"| `{name}` | {fstlm.score(model, data / 'swda/test.txt').perplexity:.3f} |")


def exact_against_sampled(data: Path, rules: list[str]) -> None:
    grammar = fstlm.load(GRAMMAR, rule=rules)
    exact = fstlm.train(grammar)
    words = set(exact.vocabulary.words)
    sentences = (data / "dstc2/test.txt").read_text(encoding="utf-8").splitlines()
    test = [sentence for sentence in sentences if words.issuperset(sentence.split())]
    covered = mean(record["accepted"] for record in fstlm.parse(grammar, test))
    print(f"\n{', '.join(rules) or 'the whole grammar'}: {len(test):,} sentences, {covered:.0%} in grammar\n")

    def perplexity(*sources: object, **settings: object) -> float:
        return fstlm.score(fstlm.train(*sources, vocab=exact.vocabulary, **settings), test).perplexity

    def sampled(size: int) -> float:
        samples = (fstlm.sample(grammar, size, seed=seed) for seed in range(3))
        return mean(perplexity(sample, smoothing="witten-bell") for sample in samples)

    rows = {
        "Witten-Bell on 30,000 samples": sampled(30_000),
        "Witten-Bell on 1,000,000 samples": sampled(1_000_000),
        "`train GRAMMAR`": perplexity(grammar),
        "`train GRAMMAR --dev dev.txt`": perplexity(grammar, dev=data / "dstc2/dev.txt"),
        "`train train.txt`: 11,173 real sentences": perplexity(data / "dstc2/train.txt"),
    }
    print("| Model | Perplexity | Ratio |\n|---|--:|--:|")
    for name, value in rows.items():
        print(f"| {name} | {value:.2f} | {value / next(iter(rows.values())):.3f} |")


if __name__ == "__main__":
    smoothers(Path(sys.argv[1]))
    for rules in ([], ["reply_offer"], ["reply_welcome"]):
        exact_against_sampled(Path(sys.argv[1]), rules)
