"""decode."""

from typing import Any

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading


@options.command(
    "decode",
    "calls.jsonl --lm model.arpa -o decoded.jsonl",
    "*.wav --lm commands.jsgf --dictionary names.dict",
    "calls.jsonl --lm model.fstlm --grammar states.jsgf",
)
@click.argument("sources", metavar="TURNS|AUDIO...", type=options.INPUT, nargs=-1, required=True)
@click.option(
    "--lm", type=options.INPUT, metavar="MODEL", required=True, help="Any grammar, network or model."
)
@options.output()
@click.option(
    "--nbest",
    type=click.IntRange(1),
    metavar="N",
    help="Hypotheses for each turn.  [default: 10 from a model; 1 from a grammar or with confidence]",
)
@click.option("--lattices", type=click.Path(), metavar="DIR", help="Write each turn's lattice here, as SLF.")
@click.option("--dictionary", type=options.INPUT, metavar="FILE", help="Your own pronunciations.")
@click.option("--unpronounced", type=options.OUTPUT, metavar="FILE", help="List the words that have none.")
@click.option(
    "--acoustic-model", type=click.Path(), metavar="DIR", help="A Sphinx model.  [default: US English]"
)
@click.option(
    "--grammar", type=options.INPUT, metavar="FILE", help="Search the state's grammar too, and choose."
)
@click.option("--by", type=click.Choice(["score", "phone"]), help="What to choose by.  [default: score]")
@click.option("--margin", type=float, help="The lead that --lm needs over --grammar.  [default: 0]")
@click.option("--confidence", is_flag=True, help="Write phone confidence, as --grammar does.")
@click.option(
    "--lm-weight",
    type=float,
    metavar="W",
    help="The weight of --lm against the audio.  [default: 12; 6.5 for a grammar]",
)
@click.option("--denoise/--no-denoise", default=True, help="Filter noisy recordings.  [default: on]")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Recognizers to run.  [default: one a core]"
)
@loading()
def decode(
    inputs: Inputs,
    sources: tuple[str, ...],
    lm: str,
    grammar: str | None,
    dictionary: str | None,
    output: str,
    **settings: Any,
) -> None:
    """Recognize audio with PocketSphinx, into turns with hypotheses."""
    from fstlm.api.coercion import as_turns
    from fstlm.lexicon import dictionary as dictionaries
    from fstlm.recognizers import audio

    turns: list[str | fstlm.Turn] = []
    for path in sources:
        turns += [path] if audio.is_audio(path) else as_turns(inputs.other(path, format="turns"))
    decoded = fstlm.decode(
        turns,
        inputs.main(lm),
        grammar=inputs.other(grammar),
        dictionary=None if dictionary is None else dictionaries.read(dictionary, inputs.reading),
        **{name: value for name, value in settings.items() if value is not None},
    )
    fstlm.save(decoded, output, to="turns")
