"""Compiling, sampling, parsing and inspecting grammars, and models from them."""

import json
import math
import re
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from scripts.benchmarks import answers, inputs, name_lists
from scripts.benchmarks.inputs import OPENGRM, TOURIST, amount, cached, lines, records
from scripts.benchmarks.job import Between, Case, Job, Peer, Target, usual
from scripts.benchmarks.measuring import package_folder, shell

NAMES = 100, 10_000, 100_000
# fstrandgen writes one chain of states for each sentence.
_CHAINS_AS_TEXT = 'NF > 2 && $1 == 0 { first[$2] = $3 == "<eps>" ? "" : $3; next } ' + (
    "$1 in first { line = first[$1] } NF < 3 { print line; next } "
    '$3 != "<eps>" { line = line == "" ? $3 : line " " $3 }'
)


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
    return Case(
        f"{amount(10 * count)} sentences",
        f"fstlm enumerate {grammar} --list name={listed} -o sentences.txt",
        python=f"fstlm.save(fstlm.enumerate(fstlm.load('{grammar}', lists={{'name': '{listed}'}})), 'sentences.txt')",
        answer=lambda: "\n".join(sorted(lines("sentences.txt"))),
        expected=lambda: "\n".join(
            sorted(f"call {name} at {place}" for name in lines(listed) for place in places.split())
        ),
    )


def some_outside(grammar: Path, count: int) -> Path:
    """Sampled sentences, with every tenth one replaced by a word that the grammar lacks."""
    spoil = 'awk \'{ gsub(/<unk>/, "something"); print NR % 10 ? $0 : "xyzzy" }\''
    return cached(f"{grammar.stem}-outside-{count}.txt", f"{spoil} {inputs.sampled(grammar, count)} > $out")


def parse(count: int, home: bool = False) -> Case:
    grammar = home_assistant() if home else TOURIST
    text = some_outside(grammar, count)
    return Case(
        f"{amount(count)} sentences",
        f"fstlm parse {grammar} {text}",
        python=f"import json\nfor one in fstlm.parse('{grammar}', '{text}'): print(json.dumps(one))",
        answer=lambda: [record["accepted"] for record in records("stdout")],
        expected=lambda: [line != "xyzzy" for line in lines(text)],
    )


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
    """Every word must be in the picture."""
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


_SENTENCES = 1_000, 20_000, 200_000
JOBS = [
    *(
        Job(
            f"compile-{extension}",
            partial(compile_names, extension=extension),
            (100, 100_000, 1_000_000),
            {"usual": Target(seconds=5, gigabytes=1)},
            with_python=extension == "jsgf",
        )
        for extension in name_lists.FORMATS
    ),
    Job("sample", sample, (10_000, 1_000_000, 10_000_000), {"large": Target(ratio=25)}),
    Job("enumerate", enumerate_names, NAMES),
    # The target is 20,000 sentences a second.
    Job("parse", parse, _SENTENCES, {"large": Target(seconds=10)}),
    Job(
        "parse-home-assistant",
        partial(parse, home=True),
        (None, *_SENTENCES[1:]),
        {"large": Target(seconds=10)},
        with_python=False,
    ),
    Job("coverage", coverage, _SENTENCES),
    Job("weigh", weigh, _SENTENCES),
    Job("grammar-to-arpa", bundled_to_arpa, usual(TOURIST), {"usual": Target(seconds=1)}),
    Job("slots-to-arpa", slots_to_arpa, NAMES, {"large": Target(ratio=2)}, with_python=False),
    Job(
        "home-assistant-to-arpa",
        home_assistant_to_arpa,
        usual("en"),
        {"usual": Target(seconds=10)},
        with_python=False,
    ),
    Job("info-grammar", info, NAMES),
    Job("check-grammar", check, NAMES),
    Job("draw", draw, (10, 100, 1000)),
]
