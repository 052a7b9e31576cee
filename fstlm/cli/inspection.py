"""info and check."""

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.cli.options import INPUT
from fstlm.text import files

_source = click.argument("source", metavar="INPUT", type=INPUT)


@options.command("info", "commands.jsgf", "model.arpa --json")
@_source
@options.output()
@options.as_json
@options.words
@loading()
def info(inputs: Inputs, source: str, output: str, as_json: bool, words: str | None) -> None:
    """Describe a grammar, network, model or text."""
    options.write_figures(output, fstlm.info(inputs.main(source, words=words)), as_json)


@options.command("check", "commands.jsgf --dictionary cmudict.dict", "model.arpa")
@_source
@options.output()
@click.option("--dictionary", type=INPUT, metavar="FILE", help="Report the words that this dictionary lacks.")
@loading()
def check(inputs: Inputs, source: str, output: str, dictionary: str | None) -> None:
    """Report what is wrong with a grammar or a model.

    The exit status is 1 if there is an error, and 0 if there are only warnings.
    """
    findings = fstlm.check(inputs.main(source), dictionary=dictionary, reading=inputs.reading)
    files.write(output, [f"{finding}\n" for finding in findings] or [f"{source}: no problems found\n"])
    if any(finding.severity == "error" for finding in findings):
        raise click.exceptions.Exit(1)
