"""Tolerant parsing. No peer does it."""

from itertools import cycle, islice
from pathlib import Path

from scripts.benchmarks.inputs import amount, cached, records
from scripts.benchmarks.job import Between, Case, Job, Target

ATIS = Path("../data/atis")
LISTS = (
    "airline",
    "airport",
    "alcode",
    "cabin",
    "city",
    "clock",
    "day",
    "daynum",
    "month",
    "period",
    "state",
)


def parse_tolerantly(count: int) -> Case:
    """The 500 flight queries over and over; nothing is remembered from one sentence to the next."""
    rows = list(islice(cycle(records(ATIS / "dev.jsonl")), count))
    text = cached(f"atis-{count}.txt", lambda: (row["text"] for row in rows))
    files = {name: name for name in LISTS} | {"fromcity": "city", "tocity": "city"}
    lists = " ".join(f"--list {rule}={ATIS}/lists/{name}.txt" for rule, name in files.items())
    return Case(
        f"{amount(count)} sentences",
        f"fstlm parse {ATIS}/flights.jsgf {text} {lists} --tolerant",
        answer=lambda: (
            sum(one["tags"] == [row["intent"]] for one, row in zip(records("stdout"), rows)) / count
        ),
        expected=lambda: Between(0.8, 1),  # of the intents; exact parsing gets a fifth
    )


# The target is 2,000 sentences a second.
JOBS = [
    Job(
        "parse-tolerant",
        parse_tolerantly,
        (500, 10_000, 100_000),
        {"usual": Target(seconds=5)},
        with_python=False,
    )
]
