"""sample, enumerate and parse."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.text import files, json_lines

if TYPE_CHECKING:
    from fstlm.grammar.batches import Sentences
    from fstlm.grammar.parsing.parser import AnnotatedSentence

tag = click.option(
    "--tag", multiple=True, metavar="TAG", help="Only sentences that carry this tag. May be repeated."
)
tags = click.option("--tags", is_flag=True, help="Write JSON lines, with each sentence's tags and slots.")
max_words = click.option(
    "--max-words", type=click.IntRange(0), metavar="N", help="Only sentences of at most N words."
)


@options.command("sample", "tourist.ebnf -n 30000 -o corpus.txt", "music.jsgf -n 5 --tags")
@click.argument("source", metavar="INPUT", type=options.INPUT)
@click.option(
    "-n", type=click.IntRange(0), metavar="N", default=10, show_default=True, help="How many sentences."
)
@click.option(
    "--by",
    type=click.Choice(["weight", "branch", "sentence"]),
    default="weight",
    show_default=True,
    help="Follow the weights, or make all branches or all distinct sentences equally likely.",
)
@max_words
@tag
@tags
@options.state
@options.seed
@options.output()
@loading()
def sample(inputs: Inputs, source: str, output: str, **settings: Any) -> None:
    """Write random sentences from a grammar, network or model."""
    _write(output, fstlm.sample(inputs.main(source), **settings))


@options.command("enumerate", "music.jsgf --max-words 4", "tourist.ebnf --best-first --limit 100")
@click.argument("grammar", type=options.INPUT)
@max_words
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Stop after N sentences.")
@click.option("--best-first", is_flag=True, help="The most probable first, and not the shortest.")
@click.option("--probabilities", is_flag=True, help="Write JSON lines, with each sentence's log10_prob.")
@tag
@tags
@options.output()
@loading()
def enumerate_(inputs: Inputs, grammar: str, output: str, **settings: Any) -> None:
    """Write every sentence of a grammar, once each.

    Here --depth bounds all recursion and every open-ended repeat, so it makes any grammar finite.
    """
    _write(output, fstlm.enumerate(inputs.main(grammar), **settings))


@options.command("parse", "music.jsgf sentences.txt", "music.jsgf recognized.txt --tolerant")
@click.argument("grammar", type=options.INPUT)
@click.argument("text", type=options.INPUT, default="-")
@click.option("--tolerant", is_flag=True, help="Also give tags and slots to sentences near the grammar.")
@click.option("--evaluate", is_flag=True, help="Run the SISR tags, and add their value as meaning.")
@options.output()
@loading()
def parse(inputs: Inputs, grammar: str, text: str, output: str, **settings: Any) -> None:
    """Give each sentence's probability, tags and slots.

    Writes a JSON line for each line of TEXT, or of standard input.
    """
    json_lines.write(output, fstlm.parse(inputs.main(grammar), inputs.other(text), **settings))


def _write(output: str, result: "Sentences | Iterator[AnnotatedSentence]") -> None:
    if isinstance(result, Iterator):
        json_lines.write(output, result)
    else:
        files.write(output, result.printed())
