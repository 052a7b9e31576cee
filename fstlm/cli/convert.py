from typing import Any

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.options import INPUT, OUTPUT, Inputs


@options.command("compile", "commands.jsgf -o commands.fsg", "model.arpa -o G.fst --words words.txt")
@click.argument("source", metavar="INPUT", type=INPUT)
@options.output()
@options.to_format
@options.words
@options.state
@click.option("--tags", is_flag=True, help="Make a grammar a transducer from its words to its tags.")
@options.classes
@click.option(
    "--write-classes",
    type=OUTPUT,
    metavar="PATH",
    help="Leave classes as tokens, and write them as an SRILM class file, a .probdef, or FSTs in FOLDER/.",
)
@click.option("--dictionary", type=INPUT, metavar="FILE", help="Pronunciations for the words of an .lmctl.")
@options.loading()
def compile(
    inputs: Inputs, source: str, output: str, classes: str | None, dictionary: str | None, **settings: Any
) -> None:
    """Write a grammar, network or model in any format that can hold it.

    \b
    Grammars:  jsgf, grxml, abnf, gsl, htk
    Networks:  fst, fst-text, slf, fsg, pfsg
    Models:    arpa, fstlm, lmctl (with classes), and the network formats
    """
    if dictionary is not None:
        from fstlm.recognizers.dictionary import read

        settings["pronunciations"] = read(dictionary, inputs.reading).entries
    loaded = inputs.main(source)
    fstlm.save(loaded, output, classes=inputs.classes(classes), **settings)
