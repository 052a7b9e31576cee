"""pronounce."""

import click

from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.text import files


@options.command(
    "pronounce",
    "names.txt -o names.dict",
    "commands.jsgf --dictionary lexicon.txt --nbest 3",
)
@click.argument("words", type=options.INPUT)
@options.output()
@click.option(
    "--dictionary",
    type=options.INPUT,
    metavar="FILE",
    help="To look up and learn from.  [default: US English]",
)
@click.option(
    "--nbest",
    type=click.IntRange(1, 100),
    metavar="N",
    help="The most lines for a word.  [default: all its entries, or one guess]",
)
@click.option("--numbered", is_flag=True, help="Write a variant as word(2), as PocketSphinx needs.")
@loading()
def pronounce(
    inputs: Inputs, words: str, output: str, dictionary: str | None, nbest: int | None, numbered: bool
) -> None:
    """Write a dictionary for the words of a list, grammar or model.

    Words that --dictionary lacks are guessed. Numbers are said in --language.
    """
    from fstlm.lexicon import dictionary as dictionaries
    from fstlm.verbs import pronouncing

    entries = pronouncing.pronounce(
        inputs.main(words),
        None if dictionary is None else dictionaries.read(dictionary, inputs.reading),
        nbest=nbest,
        language=click.get_current_context().params["language"],
    )
    inputs.unused = [flag for flag in inputs.unused if flag != "--language"]
    files.write(output, dictionaries.lines(entries, numbered))
