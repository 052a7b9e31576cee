"""Commands that rescore N-best lists and lattices."""

from typing import Any

import click

import fstlm
from fstlm.base import progress
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.cli.options import INPUT, OUTPUT
from fstlm.text import files

_models = click.option("--lm", type=INPUT, multiple=True, metavar="MODEL", help="A model. May be repeated.")
_acoustic_scale = click.option(
    "--acoustic-scale",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=1.0,
    metavar="S",
    help="Multiply the acoustic scores of Kaldi's, SRILM's and HTK's files by this.",
)
_count = click.option(
    "--nbest",
    "count",
    type=click.IntRange(1, 100_000),
    default=10,
    metavar="N",
    help="How many sentences to take from a lattice.  [default: 10]",
)


@options.command("tune", "dev.jsonl --lm model.fstlm --confusions train.jsonl -o rescorer.fstlm")
@click.argument("dev", type=INPUT)
@click.argument("more_models", metavar="[--lm MODEL...]", type=INPUT, nargs=-1)
@_models
@click.option("--confusions", type=INPUT, metavar="TURNS", help="Learn the recognizer's errors from these.")
@click.option("--grammar", type=INPUT, metavar="FILE", help="A grammar whose rules are named as the states.")
@options.output(required=True, help="Write the rescorer here, with its models inside.")
@click.option(
    "--export-confusions",
    type=OUTPUT,
    metavar="FILE",
    help="Write them as a table (.tsv) or a transducer (.fst).",
)
@click.option("--state", metavar="NAME", help="The state whose transducer is exported.")
@click.option("--ref", type=INPUT, metavar="FILE", help="Transcripts, for lists that have none.")
@_acoustic_scale
@_count
@options.words
@loading()
def tune(
    inputs: Inputs,
    dev: str,
    more_models: tuple[str, ...],
    lm: tuple[str, ...],
    confusions: str | None,
    grammar: str | None,
    output: str,
    export_confusions: str | None,
    state: str | None,
    ref: str | None,
    count: int,
    **settings: Any,
) -> None:
    """Learn rescoring weights for the least word error."""
    from fstlm.rescoring.formats.nbest_files import ListsFile

    if export_confusions and not confusions:
        raise click.UsageError("--export-confusions needs --confusions")
    if export_confusions and files.extension(export_confusions) in (".fstlm", ".arpa"):
        raise click.UsageError("--export-confusions writes a table (.tsv) or a transducer (.fst)")
    if state and not export_confusions:
        raise click.UsageError("--state is for --export-confusions; tuning takes each turn in its own state")
    if more_models and not lm:
        raise click.UsageError(f"there is one DEV; if {more_models[0]} is a model, put --lm before it")
    options.require_format(output, "fstlm", "a rescorer goes in a .fstlm file")

    def lists(path: str) -> ListsFile:
        return ListsFile(path, inputs.format, inputs.reading, **settings)

    rescorer = fstlm.tune(
        lists(dev),
        list(map(inputs.other, lm + more_models)),
        confusions=lists(confusions) if confusions else None,
        grammar=inputs.other(grammar),
        ref=fstlm.Text(ref, inputs.reading) if ref else None,
        count=count,
    )
    if export_confusions:
        _export(rescorer, export_confusions, state)
    fstlm.save(rescorer, output, "fstlm")


def _export(rescorer: "fstlm.Rescorer", path: str, state: str | None) -> None:
    """A table of all rules for `.tsv`, `.txt` and `-`. Otherwise the transducer, as its extension says."""
    from fstlm.rescoring import transducer

    assert rescorer.confusions is not None
    if files.extension(path) in (".tsv", ".txt", ""):
        files.write(path, [transducer.table(rescorer.confusions)])
    else:
        fstlm.save(transducer.transducer(rescorer.confusions, state), path)


@options.command(
    "rescore",
    "test.jsonl --with rescorer.fstlm",
    "lat.txt --lm old.arpa --lm-weight -1 --lm new.arpa --lm-weight 1",
)
@click.argument("nbest", type=INPUT)
@click.option("--with", "rescorer", type=INPUT, metavar="RESCORER", help="A rescorer from tune.")
@_models
@click.option("--lm-weight", type=float, multiple=True, metavar="W", help="One for each --lm.  [default: 1]")
@click.option("--word-bonus", type=float, default=0.0, metavar="B", help="Add this for every word.")
@click.option("--replace-lm", is_flag=True, help="Leave out the score of the recognizer's own model.")
@click.option("--explain", is_flag=True, help="Show each score by feature, and each parse.")
@click.option("--grammar", type=INPUT, metavar="FILE", help="Explain, and parse with this grammar.")
@click.option("--tolerant", is_flag=True, help="Also give tags and slots to hypotheses near that grammar.")
@options.output()
@click.option(
    "--to", type=click.Choice(["turns", "kaldi-text", "trn", "kaldi-lattice"]), help="The output's format."
)
@_acoustic_scale
@_count
@click.option("--ac-cost", type=INPUT, metavar="FILE", help="The acoustic costs of Kaldi's N-best text.")
@click.option("--lm-cost", type=INPUT, metavar="FILE", help="Its graph costs.")
@options.words
@loading()
def rescore(
    inputs: Inputs,
    nbest: str,
    lm: tuple[str, ...],
    output: str,
    to: str | None,
    acoustic_scale: float,
    words: str | None,
    **settings: Any,
) -> None:
    """Reorder N-best lists or lattices, best first.

    NBEST is a file or a folder of turns, Kaldi's N-best text (kaldi), SRILM's lists (srilm), HTK's lattices
    (slf) or Kaldi's text lattices (kaldi-lattice). The names in brackets are for --from.
    """
    from fstlm.rescoring.formats.nbest_files import ListsFile, output_format, write_turns
    from fstlm.wfst.formats import kaldi_lattice
    from fstlm.wfst.formats.symbol_tables import tables_for

    to = output_format(output, to)
    if to == "kaldi-lattice" and acoustic_scale != 1:
        progress.note("Kaldi keeps its lattices unscaled, so --acoustic-scale had no effect")
        acoustic_scale = 1.0
    costs = {name: settings.pop(name) for name in ("ac_cost", "lm_cost")}
    given = ListsFile(nbest, inputs.format, inputs.reading, words, acoustic_scale, **costs)
    settings |= {name: inputs.other(settings[name]) for name in ("rescorer", "grammar")}
    settings["lm"] = list(map(inputs.other, lm))
    if to == "kaldi-lattice":
        lattices = fstlm.rescore(given, as_lattices=True, **settings)
        kaldi_lattice.write(lattices, output, next(iter(tables_for(nbest, words)), None))
    else:
        write_turns(fstlm.rescore(given, **settings), output, to)
