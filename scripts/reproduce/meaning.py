"""The figures of docs/results-meaning.md. Usage: meaning.py DATA_FOLDER [dev|test].

The folder holds atis/, coffee/, home/ and swda/. ATIS comes in one file, so `dev` is its even rows and
`test` its odd rows. Switchboard has its own two parts.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import fstlm

GRAMMARS = Path(__file__).resolve().parents[2] / "grammars"
PARTS = ("dev", "test")
CITY_SLOTS = ("fromcity", "tocity")
HOME_LISTS = {"name": "name.csv", "area": "area.txt", "floor": "floor.txt"}
DAMAGED = 400  # sentences of each grammar

TINY = """#JSGF V1.0;
grammar tiny;
public <answer> = yes {yes} | no {no} | (stop | cancel) {cancel} | lights on {on} | lights off {off};
"""
CALLS = """#JSGF V1.0;
grammar calls;
public <command> = [please] (call | phone) <name> [at (home | work) {place=}] {call}
    | send a message to <name> {message} | what is the number of <name> {look_up};
"""

Parsed = dict[str, Any]
Parser = Callable[[list[str]], list[Parsed]]


class Case(NamedTuple):
    """A sentence outside the grammar, and the meaning of the one that it was made from."""

    text: str
    tags: list[str]
    slots: dict[str, str]


def rows_of(path: Path, part: str) -> list[Parsed]:
    return [json.loads(line) for line in path.read_text().splitlines()[PARTS.index(part) :: 2]]


def atis_grammar(data: Path) -> fstlm.Grammar:
    lists = {path.stem: path for path in (data / "atis/lists").glob("*.txt")}
    return fstlm.load(data / "atis/flights.jsgf", lists=lists | dict.fromkeys(CITY_SLOTS, lists["city"]))


def atis_figures(rows: list[Parsed], parses: list[Parsed]) -> tuple[float, float, int]:
    """Percent of intents, the F1 of origin and destination, and the values that are not in their sentence."""
    intents = matched = total = invented = 0
    for row, parsed in zip(rows, parses):
        wanted = row["slots"]  # each with the values that are right
        found = {name: value for name, value in parsed["slots"].items() if name in CITY_SLOTS}
        intents += parsed["tags"] == [row["intent"]]
        matched += sum(value in wanted.get(name, ()) for name, value in found.items())
        total += len(wanted) + len(found)
        invented += sum(f" {value} " not in f" {row['text']} " for value in parsed["slots"].values())
    return 100 * intents / len(rows), 200 * matched / total, invented


def grammars(data: Path) -> Iterator[tuple[str, fstlm.Grammar]]:
    yield "flights.jsgf", atis_grammar(data)
    yield "coffee.jsgf", fstlm.load(data / "coffee/coffee.jsgf")
    yield "music_en.jsgf", fstlm.load(GRAMMARS / "music/music_en.jsgf")
    yield "music_sv.jsgf", fstlm.load(GRAMMARS / "music/music_sv.jsgf")
    travel = {name: GRAMMARS / f"travel/classes/{name}.txt" for name in ("city", "airline")}
    yield "travel.jsgf", fstlm.load(GRAMMARS / "travel/travel.jsgf", lists=travel)
    yield "tourist.ebnf", fstlm.load(GRAMMARS / "tourist/tourist.ebnf")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "it.jsgf")).write_text(TINY)
        yield "six phrases", fstlm.load(path)
        path.write_text(CALLS)
        yield "100,000 names", fstlm.load(path, lists={"name": invented_names(100_000)})
    lists = {name: data / "home/en" / file for name, file in HOME_LISTS.items()}
    yield (
        "Home Assistant, English",
        fstlm.load(str(files("home_assistant_intents") / "data/en.json"), lists=lists),
    )


def invented_names(count: int) -> list[str]:
    choose = random.Random(0).choice

    def word(syllables: int) -> str:
        return "".join(choose("bdfgklmnprstvz") + choose("aeiou") for _ in range(syllables))

    return [f"{word(2)} {word(3)}" for _ in range(count)]


def damaged(grammar: fstlm.Grammar, talk: list[str], seed: int) -> list[Case]:
    """Samples with one or two words of other talk put in, or one word left out, but never inside a slot."""
    chance, words = random.Random(seed), " ".join(talk).split()
    cases = []
    for parsed in fstlm.parse(grammar, list(fstlm.sample(grammar, 2 * DAMAGED, seed=seed))):
        sentence, spans = parsed["text"].split(), parsed.get("spans", [])
        at = chance.randrange(len(sentence) + 1)
        if len(sentence) > 3 and at < len(sentence) and chance.random() < 1 / 3:
            if any(span["start"] <= at < span["end"] for span in spans):
                continue
            del sentence[at]
        elif any(span["start"] < at < span["end"] for span in spans):
            continue
        else:
            sentence[at:at] = chance.choices(words, k=chance.choice((1, 2)))
        cases.append(Case(" ".join(sentence), parsed["tags"], parsed["slots"]))
    checked = fstlm.parse(grammar, [case.text for case in cases])
    return [case for case, parsed in zip(cases, checked) if not parsed["accepted"]][:DAMAGED]


def is_recovered(case: Case, parsed: Parsed) -> bool:
    return parsed["confidence"] > 0 and (parsed["tags"], parsed["slots"]) == (case.tags, case.slots)


def parses(grammar: fstlm.Grammar, sentences: list[str], tolerant: bool = True) -> list[Parsed]:
    return list(map(dict, fstlm.parse(grammar, sentences, tolerant=tolerant)))


def main(folder: str, part: str = "test") -> None:
    data = Path(folder)
    rows, flights = rows_of(data / "atis/dev.jsonl", part), atis_grammar(data)
    print(f"ATIS, {len(rows)} queries | Intents | City F1 | Invented values")
    for tolerant in (False, True):
        found = parses(flights, [row["text"] for row in rows], tolerant)
        print(
            "{} | {:.1f} | {:.1f} | {}".format(
                "tolerant" if tolerant else "exact", *atis_figures(rows, found)
            )
        )
    judged: list[tuple[float, bool | None]]  # each confidence, and whether the tags are right; None for talk
    judged = [(one["confidence"], one["tags"] == [row["intent"]]) for row, one in zip(rows, found)]

    talk = (data / f"swda/{part}.txt").read_text().splitlines()
    print("\nGrammar | Damaged sentences | Recovered | Talk: accepted | Near | Near, 0.8 or more")
    for name, grammar in grammars(data):
        cases = damaged(grammar, talk, PARTS.index(part))
        found = parses(grammar, [case.text for case in cases])
        recovered = list(map(is_recovered, cases, found))
        judged += [
            (one["confidence"], one["tags"] == case.tags) for case, one in zip(cases, found) if case.tags
        ]
        on_talk = parses(grammar, talk)
        near = [one["confidence"] for one in on_talk if one["confidence"] and not one["accepted"]]
        judged += [(one["confidence"], None) for one in on_talk if one["tags"]]
        counts = (sum(one["accepted"] for one in on_talk), len(near), sum(one >= 0.8 for one in near))
        shares = " | ".join(f"{100 * count / len(talk):.1f}" for count in counts)
        print(f"{name} | {len(cases)} | {100 * sum(recovered) / len(cases):.1f} | {shares}", flush=True)

    print("\nConfidence | Right tags | Wrong tags | Talk")
    bands = Counter((int(confidence * 5), verdict) for confidence, verdict in judged if 0 < confidence < 1)
    for band in range(5):
        counts = (bands[band, True], bands[band, False], bands[band, None])
        print(f"{band / 5:.1f} to {band / 5 + 0.2:.1f}", *counts, sep=" | ")


if __name__ == "__main__":
    main(*sys.argv[1:])
