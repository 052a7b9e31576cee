#!/usr/bin/env python
"""Reproduce the two papers' recognition experiments, and print the tables of docs/results-papers.md."""

import shutil
from pathlib import Path

import an4
import click
import solsona
import talk
from bench import Bench

import fstlm

TABLES = {
    "grammar": talk.without_transcripts,
    "in-domain": talk.with_transcripts,
    "filtering": talk.filtering,
    "moves": talk.moves,
    "solsona": solsona.table,
    "an4": an4.table,
}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--table", "tables", type=click.Choice(list(TABLES)), multiple=True, help="[default: all]")
@click.option("--split", type=click.Choice(["test", "dev"]), default="test", show_default=True)
@click.option(
    "--count", type=click.IntRange(100), default=1000, show_default=True, help="Sentences to speak."
)
@click.option("--jobs", type=click.IntRange(1), help="Recognizers to run.  [default: one a core]")
def main(data: Path, work: Path, tables: tuple[str, ...], split: str, count: int, jobs: int | None) -> None:
    """DATA holds the folders dstc2, swda and an4. WORK keeps the speech and the decodes, so a run resumes."""
    if not shutil.which("flite"):
        raise click.ClickException("flite is not installed; it speaks the sentences")
    bench = Bench(data.resolve(), work.resolve(), split, count, jobs)
    try:
        for name in tables or TABLES:
            TABLES[name](bench)
    except fstlm.FstlmError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
