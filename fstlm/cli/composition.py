"""Commands that put networks and models together."""

import dataclasses

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading


@options.command("compose", "commands.jsgf model.arpa -o weighted.fst")
@click.argument("network", type=options.INPUT)
@click.argument("model", type=options.INPUT)
@options.output(required=True)
@options.to_format
@options.words
@click.option("--keep-weights", is_flag=True, help="Multiply by the network's own probabilities.")
@options.state
@loading()
def compose(
    inputs: Inputs,
    network: str,
    model: str,
    output: str,
    to: str | None,
    words: str | None,
    keep_weights: bool,
    state: str | None,
) -> None:
    """Weight a grammar or a network by a model.

    Each sentence gets exactly the model's probability, in place of its own.
    """
    composed = fstlm.compose(
        inputs.main(network), inputs.other(model), keep_weights=keep_weights, state=state
    )
    fstlm.save(composed, output, to=to, words=words)


@options.command("combine", "commands.jsgf general.arpa --weight 0.8 -o G.fst")
@click.argument("grammar", type=options.INPUT)
@click.argument("model", type=options.INPUT)
@click.option(
    "--weight",
    type=click.FloatRange(0, 1),
    metavar="W",
    default=0.5,
    show_default=True,
    help="The grammar's share.",
)
@options.output(required=True)
@options.to_format
@options.words
@click.option(
    "--exact/--epsilon",
    default=None,
    help="Spell out the model's backoff, or make it epsilon arcs.  [default: exact if small]",
)
@click.option("--tags", is_flag=True, help="Write a transducer from words to the grammar's tags and slots.")
@click.option(
    "--measure", type=options.INPUT, metavar="TEXT", help="Show epsilon backoff's error on this text."
)
@options.as_json
@options.state
@loading()
def combine(
    inputs: Inputs,
    grammar: str,
    model: str,
    weight: float,
    output: str,
    to: str | None,
    words: str | None,
    exact: bool | None,
    tags: bool,
    measure: str | None,
    as_json: bool,
    state: str | None,
) -> None:
    """Favor a grammar's sentences, and still hear anything else.

    The model also fills the grammar's wildcards.
    """
    if measure and output == "-":
        raise click.UsageError("--measure prints its figures, so the network must go to a file")
    loaded = inputs.other(model)
    combined = fstlm.combine(inputs.main(grammar), loaded, weight, exact=exact, state=state)
    error = measure and fstlm.epsilon_error(loaded, inputs.other(measure), state=state)
    fstlm.save(combined, output, to=to, words=words, tags=tags)
    if error:
        options.write_figures("-", dataclasses.asdict(error), as_json)
