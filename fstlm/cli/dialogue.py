from typing import Any

import click

import fstlm
from fstlm.cli import options
from fstlm.cli.inputs import Inputs, loading
from fstlm.cli.options import INPUT

_states = click.option(
    "--states", type=INPUT, metavar="TABLE", help="Give turns the states of their prompts."
)


def _loaded(inputs: Inputs, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, with the files that they name read."""
    from fstlm.verbs.dialogue import as_table

    files: dict[str, object] = {
        name: inputs.other(settings[name]) for name in {"dev", "grammar", "general", "vocab"} & {*settings}
    }
    files["classes"] = classes = inputs.classes(settings["classes"])
    if settings["states"] is not None:
        files["states"] = as_table(settings["states"], classes, inputs.reading)
    return settings | files


@options.command("states", "train.jsonl --classes classes -o states.tsv", "test.jsonl --apply states.tsv")
@click.argument("turns", type=INPUT)
@options.output()
@options.classes
@click.option("-n", type=click.IntRange(1), metavar="N", help="How many states.  [default: as the data says]")
@click.option(
    "--apply", "states", type=INPUT, metavar="TABLE", help="Write the turns with this table's states."
)
@loading(grammars=False)
def states(inputs: Inputs, turns: str, output: str, n: int | None, **settings: Any) -> None:
    """Group the system's prompts into dialogue states.

    The result is a table to edit, and then to give to adapt and induce as --states.
    """
    from fstlm.api.coercion import as_turns

    settings = _loaded(inputs, settings)
    if settings["states"] is None:
        fstlm.states(inputs.main(turns), classes=settings["classes"], n=n).save(output)
    elif n is None:
        fstlm.save(settings["states"].apply(as_turns(inputs.main(turns))), output)
    else:
        raise click.UsageError("-n is for making a table, and --apply for using one")


@options.command(
    "induce", "train.jsonl --classes classes -o states.jsgf", "train.jsonl --state confirm -o G.fst"
)
@click.argument("turns", type=INPUT)
@options.output()
@options.to_format
@options.words
@options.classes
@click.option(
    "--min-count",
    type=click.IntRange(1),
    metavar="C",
    default=4,
    show_default=True,
    help="Keep what is said this often.",
)
@click.option(
    "--min-coverage",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    default=0.3,
    show_default=True,
    help="A state below this share is too open.",
)
@click.option("--unweighted", is_flag=True, help="Make all alternatives equally likely.")
@click.option("--dev", type=INPUT, metavar="FILE", help="Held-out turns to measure coverage on.")
@_states
@click.option("--state", metavar="NAME", help="Write the grammar of this state alone.")
@loading(grammars=False)
def induce(
    inputs: Inputs, turns: str, output: str, to: str | None, words: str | None, **settings: Any
) -> None:
    """Make a grammar for each state from its frequent utterances."""
    grammar = fstlm.induce(inputs.main(turns), **_loaded(inputs, settings))
    fstlm.save(grammar, output, to or ("jsgf" if output == "-" else None), words=words)


@options.command(
    "adapt",
    "train.jsonl --dev dev.jsonl --classes classes -o model.fstlm",
    "music.jsgf --move yes_no=yes,no -o moves.fstlm",
)
@click.argument("turns", type=INPUT, required=False)
@options.output(required=True, help="Write the model here, as .fstlm.")
@options.dev
@options.classes
@click.option(
    "--grammar", type=INPUT, metavar="FILE", help="Mix in this grammar, and its rule for each state."
)
@click.option(
    "--move",
    "moves",
    multiple=True,
    metavar="NAME=A,B+C",
    help="A state of the grammar's rules or tags. May be repeated.",
)
@click.option("--general", type=INPUT, metavar="MODEL", help="A ready model to adapt from.")
@_states
@options.order
@options.smoothing
@options.vocab
@options.worth
@loading()
def adapt(inputs: Inputs, turns: str | None, output: str, moves: tuple[str, ...], **settings: Any) -> None:
    """Make a model for each dialogue state or move.

    TURNS may be a grammar instead, which gives a state for each --move, or by default for each tag.
    """
    if turns is None and settings["grammar"] is None:
        raise click.UsageError("give TURNS, a grammar, or both")
    options.require_format(
        output, "fstlm", "only .fstlm holds several states, and compile --state exports one"
    )
    named = {name: parts or name for name, _, parts in (move.partition("=") for move in moves)}
    if len(named) < len(moves):
        raise click.UsageError("two --move options have the same name; join their parts, as in NAME=a,b")
    fstlm.save(fstlm.adapt(turns and inputs.main(turns), moves=named, **_loaded(inputs, settings)), output)
