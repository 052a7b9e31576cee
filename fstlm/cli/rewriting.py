"""rewrite."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.text import files


def _rule_names_for_an_archive(command: Callable[..., None]) -> Callable[..., None]:
    """--rule picks from RULES if that is an archive. Otherwise it is left to INPUT, as in other commands."""

    @functools.wraps(command)
    def with_names(**given: Any) -> None:
        from fstlm.wfst.formats import far

        names: tuple[str, ...] = ()
        if files.head_of(given["rules"]).startswith(far.MAGIC):
            names, given["rule"] = given["rule"], ()
        rule_token_type, given["token_type"] = given["token_type"], None
        command(names=names, rule_token_type=rule_token_type, **given)

    return with_names


@options.command(
    "rewrite",
    "commands.jsgf numbers.far --rule SPELL -o spoken.fst",
    "written.txt normalize.fst -o spoken.txt",
)
@click.argument("source", metavar="INPUT", type=options.INPUT)
@click.argument("rules", type=options.INPUT)
@options.output()
@options.to_format
@options.words
@_rule_names_for_an_archive
@loading()
def rewrite(
    inputs: Inputs,
    source: str,
    rules: str,
    names: tuple[str, ...],
    rule_token_type: Literal["byte", "utf8"] | None,
    output: str,
    to: str | None,
    words: str | None,
) -> None:
    """Apply a pynini or Thrax rewrite rule to a grammar or a text.

    RULES is an .fst, or a .far from which each --rule is applied in turn. A text gets the best output for
    each line, and a grammar every output.
    """
    rewritten = fstlm.rewrite(inputs.main(source), rules, rule=names, token_type=rule_token_type)
    if not isinstance(rewritten, list):
        fstlm.save(rewritten, output, to=to, words=words)
    elif to:
        fstlm.save(fstlm.Text(rewritten), output, to=to, words=words)
    else:
        options.require_format(output, "text", "write the text, and then compile it, or give --to")
        files.write(output, (f"{line}\n" for line in rewritten))
