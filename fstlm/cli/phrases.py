from typing import Any

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.cli.options import INPUT, OUTPUT


@options.command("phrases", "calls.txt --classes classes/ --dev dev.txt -o model.fstlm")
@click.argument("text", type=INPUT)
@options.output(help="Write the model here: .fstlm, or .arpa or .fst with the phrases spelled out.")
@options.to_format
@options.classes
@options.dev
@options.order
@options.smoothing
@options.vocab
@click.option(
    "--tries", type=click.IntRange(0), metavar="N", default=100, show_default=True, help="Candidates to try."
)
@click.option("--write-phrases", type=OUTPUT, metavar="FILE", help="List the phrases here, one a line.")
@options.words
@loading(grammars=False)
def phrases(
    inputs: Inputs,
    text: str,
    output: str,
    to: str | None,
    classes: str | None,
    write_phrases: str | None,
    words: str | None,
    **settings: Any,
) -> None:
    """Find phrases of words and classes that lower perplexity."""
    from fstlm.ngram.phrases import phrases_in

    settings |= {name: inputs.other(settings[name]) for name in ("dev", "vocab")}
    model = fstlm.phrases(inputs.main(text), classes=inputs.classes(classes), **settings)
    fstlm.save(model, output, to, words=words)
    if write_phrases:
        fstlm.save(phrases_in(model.classes), write_phrases, "text")
