"""Large models, memory budgets, and inputs whose cost could grow faster than they do."""

import random
from collections.abc import Iterator

from scripts.benchmarks import answers, inputs
from scripts.benchmarks.inputs import ALL_NOVELS, MODEL_SIZES, amount, arpa, cached, novels
from scripts.benchmarks.job import Case, Job, Target
from scripts.benchmarks.jobs.scoring import read_arpa, read_lmplz_arpa
from scripts.benchmarks.measuring import shell

_BUDGET_MB = 600


def _within_budget(command: str, output: str) -> Case:
    """The file must be the one that the command writes with no budget."""
    model = arpa(novels(ALL_NOVELS))
    command = command.format(model=model)
    return Case(
        f"{answers.size_of(model)} in {_BUDGET_MB} MB",
        f"{command} -o {output} --memory {_BUDGET_MB}M",
        answer=lambda: shell(f"cksum < {output}"),
        expected=lambda: shell(f"{command} -o free-{output} && cksum < free-{output}"),
    )


def convert(_: int) -> Case:
    return _within_budget("fstlm compile {model}", "model.fstlm")


def prune(_: int) -> Case:
    return _within_budget("fstlm prune {model}", "model.arpa")


def mix(_: int) -> Case:
    return _within_budget(f"fstlm mix {{model}} {arpa(inputs.held_out(500_000))}", "model.arpa")


def rescore_confusions(bins: int) -> Case:
    """Every bin has five words and an epsilon. One word of a sentence has by far the best acoustic cost."""
    words = novels(MODEL_SIZES[1]).read_text().split()

    def lines() -> Iterator[str]:
        rng = random.Random(0)
        yield "turn"
        for state, said in enumerate(words[:bins]):
            yield f"{state} {state + 1} {said} 0,0,"
            yield from (f"{state} {state + 1} {word} 0,50," for word in [*rng.sample(words, 4), "<eps>"])
        yield f"{bins} 0,0,\n"

    lattice = cached(f"confusions-{bins}.txt", lines)
    return Case(
        f"{amount(bins)} bins",
        f"fstlm rescore {lattice} --lm {arpa(novels(MODEL_SIZES[1]))} -o turns.jsonl",
        answer=lambda: answers.best_texts("turns.jsonl"),
        expected=lambda: [" ".join(words[:bins])],
    )


_LARGEST = None, None, ALL_NOVELS
_WITHIN = {"large": Target(gigabytes=_BUDGET_MB / 1024)}
JOBS = [
    Job("read-huge-arpa", read_arpa, _LARGEST, {"large": Target(ratio=2)}, with_python=False),
    Job("read-huge-lmplz-arpa", read_lmplz_arpa, _LARGEST, {"large": Target(ratio=2)}, with_python=False),
    Job("convert-in-budget", convert, _LARGEST, _WITHIN, with_python=False),
    Job("prune-in-budget", prune, _LARGEST, _WITHIN, with_python=False),
    Job("mix-in-budget", mix, _LARGEST, _WITHIN, with_python=False),
    Job("rescore-bins", rescore_confusions, (100, 1_000, 10_000), with_python=False),
]
