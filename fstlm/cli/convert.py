"""compile."""

import os
from typing import Any

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.cli.options import INPUT, OUTPUT


@options.command(
    "compile",
    "commands.jsgf -o commands.fsg",
    "model.arpa -o G.fst --words words.txt",
    "model.arpa --tokens tokens.txt -o graph/HLG.fst",
)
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
@click.option("--dictionary", type=INPUT, metavar="FILE", help="Pronunciations, for Kaldi or an .lmctl.")
@click.option("--tokens", metavar="FILE", help="A CTC model's tokens: their file, or its folder or name.")
@click.option("--acoustic-model", metavar="DIR", help="The Vosk or Kaldi model that the output must suit.")
@click.option("--lm-weight", type=click.FloatRange(0), metavar="W", help="Scales a CTC graph's costs.")
@click.option("--word-bonus", type=float, metavar="B", help="What each word of a CTC graph scores.")
@options.memory
@loading()
def compile(
    inputs: Inputs, source: str, output: str, classes: str | None, dictionary: str | None, **settings: Any
) -> None:
    """Write a grammar, network or model in any format that can hold it.

    \b
    Grammars:  jsgf, grxml, abnf, gsl, htk
    Networks:  fst, fst-text, slf, fsg, pfsg
    Models:    arpa, fstlm, lmctl (with classes), and the network formats
    Runtimes:  hlg, gbnf, vosk, kaldi-lexicon, kaldi-lang,
               pyctcdecode, flashlight, nemo, lodr, hotwords
    """
    parts = settings["write_classes"]
    # New files beside the lists would define each class twice.
    if classes and parts and os.path.realpath(classes) == os.path.realpath(parts):
        raise click.UsageError(f"{parts} is also an input; write the result to another file or folder")
    if dictionary is not None:
        from fstlm.lexicon.dictionary import read

        settings["pronunciations"] = read(dictionary, inputs.reading).entries
    is_spoken = (
        settings["tokens"] or settings["acoustic_model"] or settings["to"] in ("vosk", "kaldi-lexicon")
    )
    settings["language"] = inputs.language_tag() if is_spoken else None
    loaded = inputs.main(source)
    fstlm.save(loaded, output, classes=inputs.classes(classes), **settings)
