"""select."""

from typing import Any

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.cli.options import INPUT, OUTPUT
from fstlm.text import files


@options.command(
    "select",
    "web.txt.gz --like commands.jsgf --keep 10000 -o chosen.txt",
    "web.txt.gz --like commands.jsgf --dev dev.txt -o chosen.txt --model mixed.arpa",
)
@click.argument("pool", metavar="POOL...", type=INPUT, nargs=-1, required=True)
@options.output()
@click.option("--like", type=INPUT, metavar="SEED", help="A text, model or grammar of the domain.")
@click.option(
    "--keywords", type=INPUT, metavar="FILE", help="Words and phrases, or a grammar to draw them from."
)
@click.option("--keep", type=click.IntRange(1), metavar="N", help="Keep the N best lines.")
@options.dev
@click.option(
    "--model", type=OUTPUT, metavar="FILE", help="Write the mixture of seed, selected and other lines."
)
@options.order
@options.memory
@options.scheduler
@loading()
def select(inputs: Inputs, pool: tuple[str, ...], output: str, model: str | None, **settings: Any) -> None:
    """Pick the lines of a large text that suit a domain.

    They are written as they were, in the pool's order. --dev finds how many to keep.
    """
    if settings["like"] is None and settings["keywords"] is None:
        raise click.UsageError("give --like, --keywords or both")
    if model == output:
        raise click.UsageError("the lines and the model need a file each")
    settings |= {name: inputs.other(settings[name]) for name in ("like", "keywords", "dev")}
    selection = fstlm.select(*map(inputs.source, pool), **settings)
    if model:
        fstlm.save(selection.model(), model)
    files.write(output, selection.printed())
