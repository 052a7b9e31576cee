"""Compiling, sampling and parsing grammars, and models from them."""

import json
import math
import re
from functools import partial
from pathlib import Path

from scripts.benchmarks import answers, inputs, name_lists
from scripts.benchmarks.inputs import OPENGRM, TOURIST, amount, cached, lines, records
from scripts.benchmarks.job import Between, Case, Job, Peer, Target, usual
from scripts.benchmarks.measuring import package_folder, shell

NAMES = 100, 10_000, 100_000
SENTENCES = 1_000, 20_000, 200_000
_NONSENSE = "xyzzy plugh plover frotz"
# fstrandgen writes one chain of states for each sentence.
_CHAINS_AS_TEXT = """
    { word = $3 == "<eps>" ? "" : $3 }
    $1 == 0 { first[$2] = word; next }
    $1 in first { line = first[$1] }
    NF < 3 { print line }
    word != "" { line = line == "" ? word : line " " word }"""


def home_assistant(language: str = "en") -> Path:
    source = package_folder("home_assistant_intents") / f"data/{language}.json"
    return inputs.made(f"home-assistant-{language}.json", lambda path: path.write_bytes(source.read_bytes()))


def for_openfst(grammar: Path) -> Path:
    """The peers read no grammars, so they start from our network. Its cost is not in their time."""
    return cached(
        f"{grammar.stem}-with-symbols.fst",
        f"fstlm compile {grammar} -o G.fst --words $out.words\n"
        f"{OPENGRM}/fstsymbols --isymbols=$out.words --osymbols=$out.words G.fst $out",
    )


def compile_names(count: int, extension: str) -> Case:
    grammar = name_lists.grammar(count, extension)
    probes = [f"call {name}" for name in inputs.names(count)[:: count // 10 - 1]]
    return Case(
        f"{amount(count)} names",
        f"fstlm compile {grammar} -o G.fst --words words.txt",
        python=f"fstlm.save(fstlm.compile('{grammar}'), 'G.fst', words='words.txt')",
        answer=lambda: answers.path_log10_probs("G.fst", [*probes, "call call"]),
        expected=lambda: [-math.log10(count)] * len(probes) + [-math.inf],
    )


def sample(count: int) -> Case:
    share = 1 if count <= 10_000 else 0.02

    def fstrandgen(selector: str) -> str:
        draw = f"fstrandgen --select={selector} --npath={int(count * share)} --seed=1 {for_openfst(TOURIST)}"
        return f"{OPENGRM}/{draw} | {OPENGRM}/fstprint | awk '{_CHAINS_AS_TEXT}' > sentences.txt"

    def sentences_and_length(share: float = 1) -> tuple[int, float]:
        text = Path("sentences.txt").read_bytes()
        return round(text.count(b"\n") / share), 1 + text.count(b" ") / text.count(b"\n")

    return Case(
        f"{amount(count)} sentences",
        f"fstlm sample {TOURIST} -n {count} -o sentences.txt",
        python=f"fstlm.save(fstlm.sample('{TOURIST}', {count}), 'sentences.txt')",
        peers=[
            Peer(
                f"fstrandgen {one}",
                partial(fstrandgen, one),
                partial(sentences_and_length, share),
                share=share,
                spare=one == "log_prob",
            )
            for one in ("fast_log_prob", "log_prob")
        ],
        answer=sentences_and_length,
        expected=lambda: (count, json.loads(shell(f"fstlm info {TOURIST} --json"))["mean_length"]),
        tolerance=0.03,
    )


def enumerate_names(count: int) -> Case:
    """Each name gives ten sentences."""
    places = "home work school lunch once noon night ten leisure random"
    grammar = cached(
        "places.jsgf", lambda: [f"#JSGF V1.0; public <call> = call <name> at ({places.replace(' ', ' | ')});"]
    )
    listed = cached(f"names-{count}.txt", lambda: inputs.names(count))
    loaded = f"fstlm.load('{grammar}', lists={{'name': '{listed}'}})"
    return Case(
        f"{amount(10 * count)} sentences",
        f"fstlm enumerate {grammar} --list name={listed} -o sentences.txt",
        python=f"fstlm.save(fstlm.enumerate({loaded}), 'sentences.txt')",
        answer=lambda: "\n".join(sorted(lines("sentences.txt"))),
        expected=lambda: "\n".join(
            sorted(f"call {name} at {place}" for name in lines(listed) for place in places.split())
        ),
    )


def some_outside(grammar: Path, count: int) -> Path:
    """Sampled sentences, with every tenth one replaced by nonsense."""
    spoil = f'awk \'{{ gsub(/<unk>/, "something"); print NR % 10 ? $0 : "{_NONSENSE}" }}\''
    return cached(f"{grammar.stem}-outside-{count}.txt", f"{spoil} {inputs.sampled(grammar, count)} > $out")


def parse(count: int, home: bool = False) -> Case:
    grammar = home_assistant() if home else TOURIST
    text = some_outside(grammar, count)
    return Case(
        f"{amount(count)} sentences",
        f"fstlm parse {grammar} {text}",
        python=f"import json\nfor one in fstlm.parse('{grammar}', '{text}'): print(json.dumps(one))",
        answer=lambda: [record["accepted"] for record in records("stdout")],
        expected=lambda: [line != _NONSENSE for line in lines(text)],
    )


def to_arpa(grammar: Path, label: str) -> Case:
    """OpenGrm counts exactly from the network too. Smoothing differs, so the n-grams are compared."""

    def opengrm() -> str:
        archive = cached(f"{grammar.stem}.far", f"{OPENGRM}/farcreate {for_openfst(grammar)} $out")
        steps = [f"ngramcount {archive}", "ngrammake --method=witten_bell", "ngramprint --ARPA"]
        return " | ".join(f"{OPENGRM}/{step}" for step in steps) + " > model.arpa"

    return Case(
        label,
        f"fstlm train {grammar} -o model.arpa",
        python=f"fstlm.save(fstlm.train('{grammar}'), 'model.arpa')",
        peers=[Peer("OpenGrm, from our FST", opengrm)],
        answer=lambda: answers.ngram_counts("model.arpa")[1:],
    )


def bundled_to_arpa(grammar: Path) -> Case:
    return to_arpa(grammar, grammar.name)


def slots_to_arpa(count: int) -> Case:
    """Half of the entries are people, and half are streets."""

    def rules() -> list[str]:
        streets = inputs.invented_words(count)[count // 2 :]
        return [
            "#JSGF V1.0;\ngrammar slots;",
            "public <command> = [please] (call <name> [at (home | work)] | send a message to <name>",
            "  | (drive | directions) to <street> (street | road) | where does <name> live);",
            f"<name> = {' | '.join(inputs.names(count // 2))};",
            f"<street> = {' | '.join(streets)};",
        ]

    return to_arpa(cached(f"slots-{count}.jsgf", rules), f"{amount(count)} slot values")


def home_assistant_to_arpa(language: str) -> Case:
    """The model must list the word triples of sampled sentences."""
    grammar = home_assistant(language)

    def trigrams() -> set[str]:
        sentences = [f"<s> {line} </s>".split() for line in lines(inputs.sampled(grammar, 1000))]
        return {" ".join(three) for words in sentences for three in zip(words, words[1:], words[2:])}

    def listed() -> set[str]:
        return set(re.findall(r"\t(\S+ \S+ \S+)\n", Path("model.arpa").read_text(encoding="utf-8")))

    return Case(
        "all of its English",
        f"fstlm train {grammar} -o model.arpa",
        python=f"fstlm.save(fstlm.train('{grammar}'), 'model.arpa')",
        answer=lambda: len(trigrams() & listed()) / len(trigrams()),
        expected=lambda: Between(0.99, 1),
    )


JOBS = [
    *(
        Job(
            f"compile-{extension}",
            partial(compile_names, extension=extension),
            (100 if extension == "jsgf" else None, 100_000, 1_000_000),
            {"usual": Target(seconds=5, gigabytes=1)},
            with_python=extension == "jsgf",
        )
        for extension in name_lists.FORMATS
    ),
    Job("sample", sample, (10_000, 1_000_000, 10_000_000), {"large": Target(ratio=25)}),
    Job("enumerate", enumerate_names, NAMES),
    # The target is 20,000 sentences a second.
    Job("parse", parse, SENTENCES, {"large": Target(seconds=10)}),
    Job(
        "parse-home-assistant",
        partial(parse, home=True),
        (None, *SENTENCES[1:]),
        {"large": Target(seconds=10)},
        with_python=False,
    ),
    Job("grammar-to-arpa", bundled_to_arpa, usual(TOURIST), {"usual": Target(seconds=1)}),
    Job("slots-to-arpa", slots_to_arpa, NAMES, {"large": Target(ratio=2)}, with_python=False),
    Job(
        "home-assistant-to-arpa",
        home_assistant_to_arpa,
        usual("en"),
        {"usual": Target(seconds=10)},
        with_python=False,
    ),
]
