"""Grammars of many rules or tags, where ten times the input should cost about ten times as much."""

import json
from pathlib import Path

from scripts.benchmarks import inputs
from scripts.benchmarks.inputs import amount
from scripts.benchmarks.job import Case, Job
from scripts.benchmarks.measuring import shell


def _commands(count: int) -> Path:
    """Each rule has a tag of its own, and all open with the same words."""
    rules = [f"<r{n}> = [please] (do | run) job{n} (now | later) {{t{n}}};" for n in range(count)]
    root = "public <command> = " + " | ".join(f"<r{n}>" for n in range(count)) + ";"
    text = "\n".join(["#JSGF V1.0;", "grammar commands;", root, *rules])
    return inputs.made(f"commands-{count}.jsgf", lambda path: path.write_text(text))


def weigh_rules(count: int) -> Case:
    """One example of each rule turns its three even choices into 3 to 1."""
    grammar, examples = _commands(count), "".join(f"please do job{n} now\n" for n in range(count))
    text = inputs.made(f"commands-{count}.txt", lambda path: path.write_text(examples))
    return Case(
        f"{amount(count)} rules",
        f"fstlm weigh {grammar} {text} -o weighed.jsgf",
        python=f"fstlm.save(fstlm.weigh('{grammar}', '{text}'), 'weighed.jsgf')",
        answer=lambda: (
            count * 10 ** json.loads(shell(f"head -n 1 {text} | fstlm parse weighed.jsgf"))["log10_prob"]
        ),
        expected=lambda: 0.75**3,
        tolerance=1e-3,
    )


def adapt_tags(count: int) -> Case:
    grammar = _commands(count)
    return Case(
        f"{amount(count)} tags",
        f"fstlm adapt --grammar {grammar} -o model.fstlm",
        python=f"fstlm.save(fstlm.adapt(grammar='{grammar}'), 'model.fstlm')",
        answer=lambda: len(json.loads(shell("fstlm info model.fstlm --json"))["states"]),
        expected=lambda: count,
    )


JOBS = [Job("weigh-rules", weigh_rules, (200, 2_000, 20_000)), Job("adapt-tags", adapt_tags, (50, 500, None))]
