"""Networks with models, and dialogue states."""

import json
import math
from collections import Counter

from scripts.benchmarks import answers, inputs, name_lists
from scripts.benchmarks.inputs import DSTC2, OPENGRM, SWITCHBOARD, amount, arpa, cached, lines, records, turns
from scripts.benchmarks.job import Between, Case, Job, Peer, Target
from scripts.benchmarks.measuring import shell

TALK, CLASSES = SWITCHBOARD / "train.txt", DSTC2 / "classes"
TURNS = 500, 11_677, 116_770  # the usual size is DSTC2's training set


def compose(count: int) -> Case:
    """The network is a list of sentences, and each must get the probability that KenLM gives it."""
    model = arpa(TALK)
    listed = cached(f"talk-{count}.list", lambda: list(dict.fromkeys(lines(TALK)))[:count])
    network = cached(
        f"talk-{count}", f"mkdir $out; fstlm compile {listed} -o $out/G.fst --words $out/words.txt"
    )
    probes = lines(listed)[:: count // 20]

    def ngramapply() -> str:
        ready = cached(
            f"talk-{count}-opengrm",
            f"""mkdir $out; {OPENGRM}/ngramread --ARPA --epsilon_symbol='<eps>' {model} $out/model.fst
            {OPENGRM}/fstsymbols --save_isymbols=$out/words.txt $out/model.fst /dev/null
            {OPENGRM}/fstprint --isymbols={network}/words.txt --osymbols={network}/words.txt {network}/G.fst |
                {OPENGRM}/fstcompile --{{i,o}}symbols=$out/words.txt --keep_{{i,o}}symbols |
                {OPENGRM}/fstmap --map_type=rmweight > $out/network.fst""",
        )
        return f"{OPENGRM}/ngramapply {ready}/model.fst {ready}/network.fst G.far; cp {ready}/words.txt ."

    def from_archive() -> list[float]:
        shell(f"{OPENGRM}/farextract --generate_filenames=1 --filename_prefix=G G.far")
        return answers.path_log10_probs("G1", probes)

    ours = f"{network}/G.fst", inputs.binary(model)
    return Case(
        f"a network of {amount(count)} sentences",
        f"fstlm compose {ours[0]} {ours[1]} -o G.fst",
        python=f"fstlm.save(fstlm.compose('{ours[0]}', '{ours[1]}'), 'G.fst', words='words.txt')",
        peers=[Peer("OpenGrm ngramapply", ngramapply, from_archive)],
        answer=lambda: answers.path_log10_probs("G.fst", probes),
        expected=lambda: answers.log10_probs(model, probes),
    )


def combine(count: int) -> Case:
    """A command has its share of the grammar's probability, and anything else the rest of the model's."""
    grammar, model = name_lists.grammar(count), arpa(TALK)
    command, other = f"call {inputs.names(count)[-1]}", "i think so"
    return Case(
        f"{amount(count)} names and {answers.size_of(model)}",
        f"fstlm combine {grammar} {model} --weight 0.8 -o G.fst --words words.txt",
        python=f"fstlm.save(fstlm.combine('{grammar}', '{model}', 0.8), 'G.fst', words='words.txt')",
        answer=lambda: answers.path_log10_probs("G.fst", [command, other]),
        expected=lambda: [math.log10(0.8 / count), math.log10(0.2) + answers.log10_probs(model, [other])[0]],
    )


def states(count: int) -> Case:
    """DSTC2's own states are taken away. Most turns of a group must have had the same one."""
    given = turns("train", count)
    bare = cached(
        f"stateless-{count}.jsonl", lambda: (json.dumps(turn | {"state": None}) for turn in records(given))
    )

    def purity() -> float:
        shell(f"fstlm states {bare} --classes {CLASSES} --apply states.tsv -o grouped.jsonl")
        groups: dict[str, Counter[str]] = {}
        for found, known in zip(records("grouped.jsonl"), records(given), strict=True):
            groups.setdefault(found["state"], Counter())[known["state"]] += 1
        return sum(max(group.values()) for group in groups.values()) / count

    return Case(
        f"{amount(count)} turns",
        f"fstlm states {bare} --classes {CLASSES} -o states.tsv",
        python=f"fstlm.states('{bare}', classes='{CLASSES}').save('states.tsv')",
        answer=purity,
        expected=lambda: Between(0.7, 1),
    )


def induce(count: int) -> Case:
    """The grammar must accept what was said four times in a state, and not just anything."""
    given = turns("train", count)
    said = Counter((turn["state"], turn["ref"]) for turn in records(given))
    frequent = sorted({ref for (_, ref), times in said.items() if ref and times >= 4})

    def accepted() -> list[bool]:
        shell("fstlm compile states.jsgf -o G.fst --words words.txt")
        return list(map(math.isfinite, answers.path_log10_probs("G.fst", [*frequent, "food the the"])))

    return Case(
        f"{amount(count)} turns",
        f"fstlm induce {given} --classes {CLASSES} --min-coverage 0 -o states.jsgf",
        python=f"fstlm.save(fstlm.induce('{given}', classes='{CLASSES}', min_coverage=0), 'states.jsgf')",
        answer=accepted,
        expected=lambda: [True] * len(frequent) + [False],
    )


def adapt(count: int) -> Case:
    """The states' models must predict the dev turns better than one trigram of the same turns."""
    given, dev = turns("train", count), DSTC2 / "dev.jsonl"
    return Case(
        f"{amount(count)} turns",
        f"fstlm adapt {given} --dev {dev} --classes {CLASSES} -o model.fstlm",
        python=f"fstlm.save(fstlm.adapt('{given}', dev='{dev}', classes='{CLASSES}'), 'model.fstlm')",
        answer=lambda: json.loads(shell(f"fstlm score model.fstlm {dev} --json"))["perplexity"],
        expected=lambda: Between(2, answers.perplexity(arpa(given), DSTC2 / "dev.txt")),
    )


JOBS = [
    Job("compose", compose, (100, 10_000, 100_000), {"large": Target(ratio=2)}),
    Job("combine", combine, (100, 10_000, 100_000)),
    Job("states", states, TURNS),
    Job("induce", induce, TURNS),
    Job("adapt", adapt, TURNS),
]
