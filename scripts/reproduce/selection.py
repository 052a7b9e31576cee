"""The figures on data selection in docs/results-models.md.

python scripts/reproduce/selection.py DATA_FOLDER
"""

import random
import sys
from pathlib import Path
from typing import Any

import fstlm

GRAMMAR = Path(__file__).parents[2] / "grammars/tourist/tourist.ebnf"
SMALL_GRAMMARS = Path(__file__).parent / "small_grammars"
MARK = " "  # ends each line that came from the domain; `select` ignores it and hands it back


def report(
    title: str, pool: list[str], seed: Any, dev: list[str], test: list[str], ways: dict[str, Any]
) -> None:
    def perplexities(model: Any) -> str:
        return " | ".join(f"{fstlm.score(model, text).perplexity:.2f}" for text in (dev, test))

    def row(name: str, lines: list[str], model: Any) -> None:
        share = share_of_domain(lines)
        print(f"| {name} | {len(lines):,} | {share:.2%} | {perplexities(model)} |", flush=True)

    print(f"\n{title}\n\n| Selection | Lines | From the domain | Dev | Test |\n|---|--:|--:|--:|--:|")
    row("none: the whole pool", pool, fstlm.mix(seed, pool, dev=dev))
    for name, settings in ways.items():
        selection = fstlm.select(pool, **settings)
        row(
            name,
            list(selection),
            fstlm.select(pool, **settings | {"keep": selection.kept, "dev": dev}).model(),
        )


def report_small_grammars(pools: list[list[str]]) -> None:
    print("\nSmall grammars\n\n| Seed | Lines | From the domain | Lines, held out | From the domain |")
    print("|---|--:|--:|--:|--:|")
    for path in sorted(SMALL_GRAMMARS.glob("*.jsgf")):
        kept = [list(fstlm.select(pool, like=path)) for pool in pools]
        cells = (f"{len(lines):,} | {share_of_domain(lines):.2%}" for lines in kept)
        print(f"| `{path.name}` | {' | '.join(cells)} |", flush=True)


def share_of_domain(lines: list[str]) -> float:
    return sum(line.endswith(MARK) for line in lines) / len(lines)


def main(data: Path) -> None:
    def lines(name: str) -> list[str]:
        return (data / name).read_text(encoding="utf-8").splitlines()

    def in_switchboard(name: str) -> list[str]:
        pool = [line + MARK for line in lines(name)] + lines("swda/train.txt")
        random.Random(0).shuffle(pool)
        return pool

    def ways(seed: Any, dev: list[str]) -> dict[str, Any]:
        return {
            "`--like`": {"like": seed},
            "`--like --keep 5000`": {"like": seed, "keep": 5000},
            "`--like --dev`": {"like": seed, "dev": dev},
        } | ({"`--keywords`": {"keywords": seed}} if seed is grammar else {})

    grammar, dev = fstlm.load(GRAMMAR), lines("dstc2/dev.txt")
    pool = in_switchboard("dstc2/train.txt")
    report_small_grammars([pool, in_switchboard("dstc2/test.txt")])
    report("DSTC2 in Switchboard", pool, grammar, dev, lines("dstc2/test.txt"), ways(grammar, dev))

    said, domains = lines("sgd/user.txt"), lines("sgd/user.domains.txt")
    own = [row for row, domain in enumerate(domains) if domain == "restaurants"]
    held_out = own[:300], own[-4000:-2000], own[-2000:]
    text, dev, test = ([said[row] for row in rows] for rows in held_out)
    rest = sorted(set(range(len(said))).difference(*held_out))
    pool = [said[row] + MARK * ("restaurants" in domains[row]) for row in rest]
    for name, seed in (("the grammar", grammar), ("300 lines", text)):
        report(f"Restaurants in SGD, from {name}", pool, seed, dev, test, ways(seed, dev))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
