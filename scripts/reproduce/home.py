"""Home Assistant's templates: fstlm against hassil's `recognize_best`, on the same lists.

home.py DATA              Home Assistant's own test sentences, which have labels
home.py DATA --sampled N  N sampled sentences in each language, or in those named; hassil is the judge
"""

import argparse
import csv
import json
import random
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import hassil
import home_assistant_intents
from hassil import expression as kinds
from hassil.numbers import get_rbnf_engine

GRAMMARS = Path(home_assistant_intents.__file__).parent / "data"
DEVICE = {"area": "here"}  # the context of the device that listens, which fstlm leaves to its caller
DOMAINS = ("light", "switch", "fan", "cover", "lock", "climate", "media_player", "sensor", "vacuum", "todo")

Home = dict[str, list[dict[str, str]]]  # for name, area and floor: rows of a phrase and its context
Meaning = tuple[str | None, dict[str, str]]


def read_home(folder: Path) -> Home:
    with open(folder / "name.csv", encoding="utf-8") as file:
        home = {"name": list(csv.DictReader(file))}
    for name in ("area", "floor"):
        home[name] = [{name: line} for line in (folder / f"{name}.txt").read_text("utf-8").splitlines()]
    return home


def as_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.12g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def their_lists(home: Home) -> dict[str, Any]:
    return {
        name: hassil.TextSlotList.from_tuples(
            [(row[name], row[name], {key: row[key] for key in row if key != name}) for row in rows], False
        )
        for name, rows in home.items()
    }


def by_hassil(language: str, home: Home, best_slot: str | None) -> Callable[[list[str]], list[Meaning]]:
    intents = hassil.Intents.from_dict(json.loads((GRAMMARS / f"{language}.json").read_text("utf-8")))
    lists = their_lists(home)

    def meaning(sentence: str) -> Meaning:
        found = hassil.recognize_best(
            sentence, intents, lists, intent_context=DEVICE, best_slot_name=best_slot
        )
        if found is None:
            return None, {}
        slots = {name: as_text(entity.value) for name, entity in found.entities.items()}
        return found.intent.name, {name: value for name, value in slots.items() if DEVICE.get(name) != value}

    return lambda sentences: list(map(meaning, sentences))


def by_fstlm(language: str, home: Home) -> Callable[[list[str]], list[Meaning]]:
    import fstlm

    grammar = fstlm.load(GRAMMARS / f"{language}.json", lists=home)
    return lambda sentences: [
        (next(iter(parse["tags"]), None), parse["slots"]) for parse in fstlm.parse(grammar, sentences)
    ]


def is_right(meaning: Meaning, test: dict[str, Any]) -> bool:
    """Each labeled slot must have one of its right values. Further slots do not count against it."""
    intent, slots = meaning
    labels = test["slots"].items()
    return intent == test["intent"] and all(slots.get(name) in map(as_text, right) for name, right in labels)


def labeled(data: Path) -> None:
    print("| Language | Sentences | Parser | Right | Load and first pass, s | Sentences a second after it |")
    print("|---|--:|---|--:|--:|--:|")
    for folder in sorted((data / "home").iterdir()):
        tests = [json.loads(line) for line in (folder / "tests.jsonl").read_text("utf-8").splitlines()]
        sentences, home = [test["text"] for test in tests], read_home(folder)
        for name, loader, options in (
            ("fstlm", by_fstlm, ()),
            ("hassil", by_hassil, (None,)),
            ("hassil, names first", by_hassil, ("name",)),
        ):
            start = time.process_time()
            parse = loader(folder.name, home, *options)
            right = sum(map(is_right, parse(sentences), tests))
            first = time.process_time()
            parse(again := list(dict.fromkeys(sentences))[::4])
            rate = len(again) / (time.process_time() - first)
            print(
                f"| {folder.name} | {len(tests):,} | {name} | {right:,} | {first - start:.2f} | {rate:,.0f} |"
            )


class Sampler:
    """Random texts from hassil's own reading of the templates, so that fstlm's reader has no part in them."""

    def __init__(self, language: str, home: Home, seed: int) -> None:
        self.intents = hassil.Intents.from_dict(
            json.loads((GRAMMARS / f"{language}.json").read_text("utf-8"))
        )
        self.lists, self.random = self.intents.slot_lists | their_lists(home), random.Random(seed)

    def sentences(self, count: int) -> Iterator[str]:
        blocks = [
            block for intent in self.intents.intents.values() for block in intent.data if block.sentences
        ]
        for block in self.random.choices(blocks, k=count):
            text = self.text(self.random.choice(block.sentences).expression, block).strip()
            if self.intents.skip_words and self.random.random() < 0.2:
                skipped = self.random.choice(self.intents.skip_words)
                text = self.random.choice([f"{skipped} {text}", f"{text}, {skipped}"])
            yield re.sub(" +", " ", self.random.choice([text, text[:1].upper() + text[1:] + "?"]))

    def text(self, node: Any, block: Any) -> str:
        if isinstance(node, kinds.TextChunk):
            return node.text
        if isinstance(node, kinds.RuleReference):
            return self.text(
                (self.intents.expansion_rules | block.expansion_rules)[node.rule_name].expression, block
            )
        if isinstance(node, kinds.ListReference):
            return self.entry(node, block)
        items = node.items
        if isinstance(node, kinds.Alternative):
            items = [self.random.choice(items)]
        elif isinstance(node, kinds.Permutation):
            items = self.random.sample(items, len(items))
        return "".join(self.text(item, block) for item in items)

    def entry(self, node: Any, block: Any) -> str:
        if node.is_inline_range:
            found = hassil.RangeSlotList(None, *node.get_inline_range())
        else:
            found = (self.lists | block.slot_lists)[node.list_name]
        if isinstance(found, hassil.TextSlotList):
            domains = block.requires_context.get("domain", ())
            fitting = [value for value in found.values if (value.context or {}).get("domain", "?") in domains]
            return self.text(self.random.choice(fitting or found.values).text_in, block)
        if not isinstance(found, hassil.RangeSlotList):
            return self.random.choice(["Quux", "blue Quux"])
        number = self.random.choice(list(found.get_numbers()))
        try:
            return self.random.choice(
                [str(number), get_rbnf_engine(self.intents.language).format_number(number).text]
            )
        except Exception:  # a language or a number that has no words
            return str(number)


def sampled(languages: list[str], count: int, seed: int) -> None:
    home: Home = {
        "name": [{"name": f"Zork {domain[:3]}o", "domain": domain} for domain in DOMAINS],
        "area": [{"area": "Frob"}, {"area": "Grand Xyzzy"}],
        "floor": [{"floor": "Plugh"}],
    }
    print("| Language | hassil accepts | Same meaning | Another | Rejected | Only fstlm accepts |")
    print("|---|--:|--:|--:|--:|--:|")
    totals = [0] * 5
    for language in languages or sorted(path.stem for path in GRAMMARS.glob("*.json")):
        sentences = list(Sampler(language, home, seed).sentences(count))
        pairs = list(zip(by_hassil(language, home, "name")(sentences), by_fstlm(language, home)(sentences)))
        known = [(theirs, ours) for theirs, ours in pairs if theirs[0]]
        same, rejected = sum(theirs == ours for theirs, ours in known), sum(not ours[0] for _, ours in known)
        extra = sum(bool(ours[0] and not theirs[0]) for theirs, ours in pairs)
        row = [len(known), same, len(known) - same - rejected, rejected, extra]
        totals = list(map(sum, zip(totals, row)))
        print(f"| {language} | {' | '.join(map(str, row))} |")
    print(f"| All | {' | '.join(f'{total:,}' for total in totals)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("languages", nargs="*")
    parser.add_argument("--sampled", type=int, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_intermixed_args()
    if arguments.sampled:
        sampled(arguments.languages, arguments.sampled, arguments.seed)
    else:
        labeled(arguments.data)
