import click

import fstlm
from fstlm.cli import options
from fstlm.cli.options import INPUT, Inputs


@options.command("compile", "commands.jsgf -o commands.fsg", "model.arpa -o G.fst --words words.txt")
@click.argument("source", metavar="INPUT", type=INPUT)
@options.output()
@options.to_format
@options.words
@options.state
@click.option("--tags", is_flag=True, help="Make a grammar a transducer from its words to its tags.")
@options.loading()
def compile(
    inputs: Inputs, source: str, output: str, to: str | None, words: str | None, state: str | None, tags: bool
) -> None:
    """Write a grammar, network or model in any format that can hold it.

    \b
    Grammars:  jsgf, grxml, abnf, gsl, htk
    Networks:  fst, fst-text, slf, fsg, pfsg
    Models:    arpa, fstlm, and the network formats
    """
    fstlm.save(inputs.main(source, words=words), output, to, words=words, state=state, tags=tags)
