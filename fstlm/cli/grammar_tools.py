"""coverage, weigh and draw."""

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.text import files, json_lines


@options.command("coverage", "tourist.ebnf calls.txt", "music.jsgf calls.txt --top 50 --json")
@click.argument("grammar", type=options.INPUT)
@click.argument("text", type=options.INPUT, default="-")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    help="How many sentences and words to list.",
)
@options.as_json
@options.output()
@loading()
def coverage(inputs: Inputs, grammar: str, text: str, top: int, as_json: bool, output: str) -> None:
    """Show how much of a text a grammar accepts, and what it lacks."""
    found = fstlm.coverage(inputs.main(grammar), inputs.other(text), top=top)
    if as_json:
        json_lines.write(output, [vars(found)])
    else:
        files.write(output, [f"{found}\n"])


@options.command("weigh", "music.jsgf calls.txt -o weighed.jsgf")
@click.argument("grammar", type=options.INPUT)
@click.argument("text", type=options.INPUT, default="-")
@options.output(required=True)
@options.to_format
@loading()
def weigh(inputs: Inputs, grammar: str, text: str, output: str, to: str | None) -> None:
    """Learn a grammar's weights from example sentences."""
    fstlm.save(fstlm.weigh(inputs.main(grammar), inputs.other(text)), output, to=to)


@options.command("draw", "music.jsgf -o music.svg --rule genre", "small.arpa -o model.dot")
@click.argument("source", metavar="INPUT", type=options.INPUT)
@click.option("--network", is_flag=True, help="Draw a grammar's network, and not its rules.")
@options.output()
@options.to_format
@loading()
def draw(inputs: Inputs, source: str, network: bool, output: str, to: str | None) -> None:
    """Picture a grammar, network or model, as SVG or for Graphviz."""
    kind = (to or files.extension(output) or "svg").lstrip(".").lower()
    files.write(
        output, [fstlm.draw(inputs.main(source), to="dot" if kind == "gv" else kind, network=network)]
    )
