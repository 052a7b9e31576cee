"""What commands share, so that the same option has the same name and meaning everywhere."""

import functools
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import click

import fstlm
from fstlm.base import progress
from fstlm.text import files

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

INPUT = click.Path(allow_dash=True, readable=False)
OUTPUT = click.Path(allow_dash=True, readable=False)


class Command(click.Command):
    """A command that will not write over one of its own inputs."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        names = {parameter.name for parameter in self.params}
        if "format" in names and "words" not in names:  # an FST that is only read may need its table too
            help = "The symbol table of an FST that has none."
            self.params.append(click.Option(["--words", "symbols"], type=INPUT, metavar="FILE", help=help))

    def invoke(self, ctx: click.Context) -> Any:
        inputs = list(self._paths(ctx, INPUT))
        for output in self._paths(ctx, OUTPUT):
            if any(os.path.samefile(output, path) for path in inputs):
                raise click.UsageError(f"{output} is also an input; write the result to another file", ctx)
        with files.refusing_to_read(self._paths(ctx, OUTPUT)):
            return super().invoke(ctx)

    def _paths(self, ctx: click.Context, kind: click.ParamType) -> Iterator[str]:
        for parameter in self.params:
            given = ctx.params.get(parameter.name or "") if parameter.type is kind else None
            yield from filter(os.path.isfile, [given] if isinstance(given, str) else given or ())


def command(name: str, *examples: str) -> Callable[[Callable[..., Any]], click.Command]:
    epilog = "\b\nExample:\n" + "\n".join(f"  fstlm {name} {example}" for example in examples)
    return click.command(name, cls=Command, epilog=epilog)


class Numbers(click.ParamType):
    """Numbers separated by commas."""

    name = "N,N"

    def __init__(self, kind: type = float) -> None:
        self.kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return tuple(self.kind(part) for part in value.split(","))
        except ValueError:
            self.fail(f"{value!r} is not a list of numbers separated by commas", param, ctx)


def output(required: bool = False, help: str = "Write to this file.") -> Decorator:
    settings: dict[str, Any] = {"required": True} if required else {"default": "-"}
    return click.option("-o", "--output", type=OUTPUT, metavar="FILE", help=help, **settings)


to_format = click.option("--to", metavar="FORMAT", help="The output's format, if its extension does not say.")
as_json = click.option("--json", "as_json", is_flag=True, help="Write JSON.")
seed = click.option(
    "--seed", type=click.IntRange(0), metavar="N", default=0, show_default=True, help="The random seed."
)
order = click.option(
    "--order", type=int, metavar="N", default=3, show_default=True, help="The longest n-gram."
)
dev = click.option("--dev", type=INPUT, metavar="FILE", help="Held-out data to tune on.")
vocab = click.option(
    "--vocab", type=INPUT, metavar="FILE", help="Fix the vocabulary to the words of this file."
)
classes = click.option(
    "--classes", type=INPUT, metavar="PATH", help="An SRILM class file, or a folder of lists and grammars."
)
memory = click.option(
    "--memory", metavar="SIZE", help="A memory budget, such as 1G.  [default: half the machine]"
)
state = click.option("--state", metavar="NAME", help="Use this state of a per-state model.")
words = click.option(
    "--words", type=click.Path(), metavar="FILE", help="An FST's symbol table: read, or written if absent."
)
smoothing = click.option(
    "--smoothing",
    type=click.Choice(["kneser-ney", "witten-bell", "katz", "absolute"]),
    default="kneser-ney",
    show_default=True,
    help="The smoothing method.",
)
worth = click.option("--worth", type=float, metavar="N", help="How many sentences a grammar counts as.")
weights = click.option("--weights", type=Numbers(), help="One weight for each input.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run the shards on this Dask scheduler.")

_READING = (
    click.option(
        "--from", "format", metavar="FORMAT", help="The input's format, if its extension does not say."
    ),
    click.option("--encoding", metavar="NAME", help="The encoding of text that is not UTF-8."),
    click.option("--lower", is_flag=True, help="Read every word in lower case."),
    click.option("--strip-punctuation", is_flag=True, help="Drop punctuation from the words that are read."),
)
_GRAMMAR = (
    click.option("--rule", multiple=True, metavar="NAME", help="Start from this rule. May be repeated."),
    click.option(
        "--depth", type=click.IntRange(0), metavar="D", help="How far to unroll a rule that embeds itself."
    ),
    click.option(
        "--list",
        "lists",
        multiple=True,
        metavar="NAME=FILE",
        help="Fill a rule from a slot list. May be repeated.",
    ),
    click.option("--language", metavar="NAME", help="The concrete syntax of a GF grammar."),
)


def loading(grammars: bool = True) -> Decorator:
    """Add the options that say how files are read, and pass the command an `Inputs` as `inputs`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def with_inputs(**given: Any) -> None:
            inputs = Inputs(given)
            function(inputs=inputs, **given)
            if inputs.unused:
                progress.note(f"no input is a grammar with rules, so {inputs.unused[0]} had no effect")

        for option in reversed(_READING + (_GRAMMAR if grammars else ())):
            option(with_inputs)
        return with_inputs

    return decorate


class Inputs:
    """Loads a command's files as its options ask."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.format = given.pop("format")
        self._symbols, self._output_symbols = given.pop("symbols", None), given.get("words")
        self._reading = {name: given.pop(name) for name in ("encoding", "lower", "strip_punctuation")}
        self._grammar = {name: given.pop(name, None) for name in ("rule", "depth", "language")}
        self._grammar["lists"] = dict(map(_binding, given.pop("lists", ())))
        flags = {"rule": "--rule", "lists": "--list", "language": "--language"}
        self.unused = [flag for name, flag in flags.items() if self._grammar[name]]

    @property
    def reading(self) -> "fstlm.Reading":
        return fstlm.Reading(**self._reading)

    def main(self, path: str, **settings: Any) -> Any:
        """One of the command's main inputs, to which --from applies."""
        return self.other(path, **{"format": self.format, **settings})

    def other(self, path: str | None, **settings: Any) -> Any:
        if path is None:
            return None
        settings.setdefault("words", self._symbols_for(path))
        loaded = fstlm.load(path, **{**self._reading, **self._grammar, **settings})
        if self.unused and isinstance(loaded, fstlm.Grammar):
            self.unused = []
        return loaded

    def _symbols_for(self, path: str) -> str | None:
        """Where --words is the output's table, an input takes it only for want of one beside itself."""
        if not (self._output_symbols and os.path.isfile(self._output_symbols)):
            return self._symbols
        from fstlm.wfst.symbols import tables_for

        return None if tables_for(path, None) else self._output_symbols


def _binding(text: str) -> tuple[str, str]:
    name, equals, path = text.partition("=")
    if not (name and equals and path):
        raise click.BadParameter(f"{text!r} is not of the form NAME=FILE", param_hint="--list")
    return name, path


def require_format(output: str, name: str, remedy: str) -> None:
    """For a command that writes one format: refuse an extension that stands for another."""
    from fstlm.verbs.formats import format_to_write

    promised = format_to_write(output, name)
    if promised.name not in (name, "list"):
        raise click.UsageError(f"{output} would be taken for {promised.name}; {remedy}")


def write_json_lines(path: str, records: Iterable[Any]) -> None:
    lines = map(json.JSONEncoder(ensure_ascii=False).encode, records)
    files.write(path, iter(lambda: "\n".join([*islice(lines, 1000), ""]), ""))


def write_figures(path: str, figures: dict[str, Any], as_json: bool) -> None:
    """Named figures, as one JSON object or as aligned lines. JSON has no infinity, so that is null."""
    if as_json:
        finite = {name: None if _is_not_finite(value) else value for name, value in figures.items()}
        write_json_lines(path, [finite])
    else:
        width = max(map(len, figures))
        files.write(path, (f"{name:{width}}  {_shown(value)}\n" for name, value in figures.items()))


def _is_not_finite(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    return f"{value:.3f}" if isinstance(value, float) else str(value)
