"""Home Assistant's test sentences, with intents and slots, against hassil's `recognize_best`."""

from pathlib import Path

from scripts.benchmarks.inputs import amount, cached, records
from scripts.benchmarks.job import Case, Job, Peer, Target, usual
from scripts.benchmarks.jobs.grammars import home_assistant

_HASSIL = """
import csv, json, sys
import hassil

grammar, folder, sentences = sys.argv[1:]
intents = hassil.Intents.from_dict(json.load(open(grammar)))
names = [(row["name"], row["name"], row) for row in csv.DictReader(open(f"{folder}/name.csv"))]
lists = {"name": hassil.TextSlotList.from_tuples(names, False)}
for name in ("area", "floor"):
    lists[name] = hassil.TextSlotList.from_strings(open(f"{folder}/{name}.txt").read().splitlines(), False)
device = {"area": "here"}
for line in open(sentences):
    found = hassil.recognize_best(line, intents, lists, intent_context=device, best_slot_name="name")
    slots = {name: entity.value for name, entity in found.entities.items()} if found else {}
    print(json.dumps({"tags": [found.intent.name] if found else [], "slots": slots}))
"""


def parse_labeled(language: str) -> Case:
    folder, grammar = Path("../data/home", language), home_assistant(language)
    tests = records(folder / "tests.jsonl")
    text = cached(f"home-{language}.txt", lambda: (test["text"] for test in tests))
    script = cached("hassil-recognize-best.py", _HASSIL.splitlines)
    lists = f"--list name={folder}/name.csv --list area={folder}/area.txt --list floor={folder}/floor.txt"

    def count_right() -> int:
        return sum(
            parse["tags"] == [test["intent"]]
            and all(
                _text(parse["slots"].get(name)) in map(_text, right) for name, right in test["slots"].items()
            )
            for parse, test in zip(records("parses.jsonl"), tests, strict=True)
        )

    return Case(
        f"{amount(len(tests))} sentences, {language}",
        f"fstlm parse {grammar} {text} {lists} > parses.jsonl",
        count_right,
        peers=[Peer("hassil", f"python {script} {grammar} {folder} {text} > parses.jsonl")],
    )


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


JOBS = [
    Job(
        f"understand-home-{language}",
        parse_labeled,
        usual(language),
        {"usual": Target(ratio=5)},
        with_python=False,
    )
    for language in ("en", "de", "zh-CN")
]
