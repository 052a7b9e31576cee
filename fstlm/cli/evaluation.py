"""Commands that judge a recognizer's results."""

from typing import Any

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.cli.options import INPUT
from fstlm.text import files, json_lines


def _file(inputs: Inputs, path: str) -> "fstlm.Text":
    """A file of any format, with the options on how it is read."""
    return fstlm.Text(path, inputs.reading)


@options.command(
    "wer", "test.jsonl", "before.jsonl after.jsonl --by-speaker", "hyp.trn --ref ref.trn --align"
)
@click.argument("turns", type=INPUT, default="-")
@click.argument("other", type=INPUT, required=False)
@options.output()
@click.option("--ref", type=INPUT, metavar="FILE", help="References: turns, text, Kaldi text, trn or MLF.")
@click.option("--ref-from", "ref_format", metavar="FORMAT", help="Their format, if it is not that of --from.")
@click.option(
    "--unit",
    type=click.Choice(["mixed", "word", "character"]),
    default="mixed",
    show_default=True,
    help="What is counted. Mixed is words, but characters in scripts without spaces. "
    "Character gives the character error rate (CER).",
)
@click.option("--optional-words", is_flag=True, help="Let (uh) in a trn file be left out, as sclite -D does.")
@click.option("--grammar", type=INPUT, metavar="FILE", help="Judge meanings by its tags and slots.")
@click.option("--by-speaker", is_flag=True, help="Resample whole speakers for the intervals.")
@click.option("--confusions", type=click.IntRange(0), default=0, metavar="N", help="List the N commonest.")
@click.option("--align", is_flag=True, help="Write the alignments in place of the figures.")
@options.as_json
@options.seed
@loading()
def wer(
    inputs: Inputs,
    turns: str,
    other: str | None,
    output: str,
    ref: str | None,
    grammar: str | None,
    confusions: int,
    align: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Measure error rates, or compare two systems.

    TURNS and OTHER are turns with hyps, or transcripts: --from takes text, kaldi-text, trn or mlf.
    Where turns have moves or slots, understood is the percent of them with intent and slots right.
    """
    from fstlm.rescoring import reports

    second, references = (None if path is None else _file(inputs, path) for path in (other, ref))
    settings |= {"ref": references, "grammar": inputs.other(grammar), "format": inputs.format}
    result = fstlm.wer(_file(inputs, turns), second, words=inputs.symbols, **settings)
    if as_json:
        listed = {"confusions": result.confusions(confusions)} if confusions else {}
        json_lines.write(output, result.alignments() if align else [result.figures() | listed])
    else:
        files.write(output, reports.aligned(result) if align else reports.summary(result, confusions))


@options.command("choose", "grammar.jsonl ngram.jsonl --dev grammar-dev.jsonl ngram-dev.jsonl -o best.jsonl")
@click.argument("first", type=INPUT)
@click.argument("second", type=INPUT)
@options.output()
@click.option(
    "--by", metavar="phone|score|FIELD", help="What to compare.  [default: phone if there, or score]"
)
@click.option("--margin", type=float, help="How far SECOND must be ahead to win.  [default: 0]")
@click.option("--dev", type=INPUT, nargs=2, metavar="A B", help="Tune the margin on this pair of decodes.")
@loading(grammars=False)
def choose(
    inputs: Inputs, first: str, second: str, output: str, dev: tuple[str, str] | None, **settings: Any
) -> None:
    """Pick the better of two parallel decodes for each turn."""
    decodes = [_file(inputs, path) for path in (first, second, *(dev or ()))]
    choice = fstlm.choose(
        *decodes[:2], dev=decodes[2:] or None, format=inputs.format, words=inputs.symbols, **settings
    )
    fstlm.save(choice.turns, output)
