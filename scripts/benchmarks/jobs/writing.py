"""The grammar writer's tools."""

import json
import math
from pathlib import Path
from xml.etree import ElementTree

from scripts.benchmarks import answers, inputs, name_lists
from scripts.benchmarks.inputs import TOURIST, amount, cached
from scripts.benchmarks.job import Case, Job
from scripts.benchmarks.jobs.grammars import NAMES, SENTENCES, some_outside
from scripts.benchmarks.measuring import shell


def coverage(count: int) -> Case:
    text = some_outside(TOURIST, count)
    return Case(
        f"{amount(count)} sentences",
        f"fstlm coverage {TOURIST} {text} --json",
        python=f"print('{{\"covered\": %d}}' % fstlm.coverage('{TOURIST}', '{text}').covered)",
        answer=lambda: answers.figure("covered"),
        expected=lambda: count * 9 // 10,
    )


def weigh(count: int) -> Case:
    """From a long text, the weights come close to those that it was sampled with."""
    grammar = Path("../grammars/travel/travel.jsgf")
    text = inputs.sampled(grammar, count)

    def log10_probs(grammar: Path | str) -> list[float]:
        parsed = shell(f"printf 'yes\\nboston\\ntomorrow\\n' | fstlm parse {grammar}")
        return [json.loads(line)["log10_prob"] for line in parsed.splitlines()]

    return Case(
        f"{amount(count)} sentences",
        f"fstlm weigh {(even := _without_weights(grammar))} {text} -o weighed.jsgf",
        python=f"fstlm.save(fstlm.weigh('{even}', '{text}'), 'weighed.jsgf')",
        answer=lambda: log10_probs("weighed.jsgf"),
        expected=lambda: log10_probs(grammar),
        tolerance=5 / math.sqrt(count),
    )


def _without_weights(grammar: Path) -> Path:
    return cached(
        f"{grammar.stem}-even.jsgf", f"fstlm compile {grammar} --to jsgf | sed -E 's|/[0-9.e-]+/||g' > $out"
    )


def info(count: int) -> Case:
    grammar = name_lists.grammar(count)
    return Case(
        f"{amount(count)} names",
        f"fstlm info {grammar} --json",
        python=f"import json; print(json.dumps(fstlm.info('{grammar}')))",
        answer=lambda: (answers.figure("sentences"), answers.figure("entropy_bits")),
        expected=lambda: (count, math.log2(count)),
    )


def check(count: int) -> Case:
    """A rule that nothing uses must be found."""
    grammar = cached(
        f"unused-{count}.jsgf", f"(cat {name_lists.grammar(count)}; echo '<stray> = no;') > $out"
    )
    return Case(
        f"{amount(count)} names",
        f"fstlm check {grammar}",
        python=f"print(*fstlm.check('{grammar}'))",
        answer=lambda: "stray" in answers.printed(),
        expected=lambda: True,
    )


def draw(count: int) -> Case:
    """Every word must be in the picture, which holds up to 60 rules."""
    words = inputs.invented_words(count)
    rules = [f"public <{word}_rule> = [please] {word} (now | later)+;" for word in words]
    grammar = cached(f"rules-{count}.jsgf", lambda: ["#JSGF V1.0;\ngrammar rules;", *rules])
    return Case(
        f"{amount(count)} rules",
        f"fstlm draw {grammar} -o rules.svg",
        python=f"open('rules.svg', 'w').write(fstlm.draw('{grammar}'))",
        answer=lambda: set(words) & set(ElementTree.parse("rules.svg").getroot().itertext()),
        expected=lambda: set(words),
    )


JOBS = [
    Job("coverage", coverage, SENTENCES),
    Job("weigh", weigh, SENTENCES),
    Job("info-grammar", info, NAMES),
    Job("check-grammar", check, NAMES),
    Job("draw", draw, (6, 60, None)),
]
