"""OpenFst's text form, as `fstprint` writes it and `fstcompile` reads it."""

import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

import numpy as np

from fstlm.base.arrays import Array, group_rows
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Strings
from fstlm.wfst import symbols
from fstlm.wfst.backoff import BackoffNetwork
from fstlm.wfst.binary import Machine
from fstlm.wfst.formats.fields import Fields, printed, symbols_of
from fstlm.wfst.network import Network

_WEIGHT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?", re.IGNORECASE)
_BREAKS_A_FIELD = re.compile(r"[\s%\x00-\x1f\u200b\ufeff]")


def read(path: FilePath, reading: Reading, words: FilePath | None = None) -> Network:
    """An acceptor or a transducer, labeled with symbols or with the ids of a symbol table."""
    name = files.name_of(path)
    fields = Fields(reading.text(path), name)
    lines = np.flatnonzero(fields.counts)
    if not len(lines):
        raise FstlmError("the FST is empty: it has no start state", Place(name))
    counts = fields.counts.take(lines)
    arcs, finals = lines[counts > 2], lines[counts <= 2]
    fields.refuse(fields.column(lines, 0), counts > 5, "an arc has at most 5 fields")
    numbers = [fields.column(lines, 0), fields.column(arcs, 1)]
    firsts, states = group_rows(np.concatenate([fields.integers(part, "a state", 2**31) for part in numbers]))
    input_symbols, inputs = symbols_of(fields.column(arcs, 2))
    label_count = 1 if _is_acceptor(fields, arcs, input_symbols) else 2
    output_symbols, outputs = symbols_of(fields.column(arcs, 1 + label_count))
    fields.refuse(
        fields.column(arcs, 0), fields.counts.take(arcs) < 2 + label_count, "this arc has no output"
    )
    if (table := symbols.table_of_ids(input_symbols + output_symbols, path, words, reading)) is not None:
        input_symbols, output_symbols = (
            symbols.by_id(ids, table, name) for ids in (input_symbols, output_symbols)
        )
    elif label_count == 2 and not files.is_pipe(path) and symbols.beside(path, "outputs.txt").exists():
        output_symbols = list(map(unquote, output_symbols))
    final_costs = np.full(len(firsts), np.inf)
    final_costs[states[: len(lines)][counts <= 2]] = fields.costs(fields.column(finals, 1))
    costs = fields.costs(fields.column(arcs, 2 + label_count))
    sources, targets = states[: len(lines)][counts > 2], states[len(lines) :]
    machine = Machine(int(states[0]), sources, targets, inputs, outputs, costs, final_costs)
    return symbols.network_of(machine, input_symbols, output_symbols, reading, name)


def _is_acceptor(fields: Fields, arcs: Array, input_symbols: list[str]) -> bool:
    """Where every arc has four fields, the last is a weight or an output."""
    counts = fields.counts.take(arcs)
    if (counts != 4).any():
        return not (counts == 5).any()
    lasts = symbols_of(fields.column(arcs, 3))[0]
    could_be_labels = set(lasts) <= set(input_symbols) or all(map(str.isdecimal, lasts + input_symbols))
    return not could_be_labels and all(map(_WEIGHT.fullmatch, lasts))


def write(network: Network, path: FilePath, words: FilePath | None = None, backoff: bool = False) -> None:
    """Five fields an arc, with symbols for labels. With `backoff`, epsilon arcs are `#0:<eps>`.

    A transducer's output symbols are percent-encoded where they hold spaces, and go to STEM.outputs.txt.
    """
    labeling = symbols.Labeling.of(network.vocabulary, words)
    machine = labeling.machine(network, backoff or isinstance(network, BackoffNetwork))
    output_table = labeling.table
    if network.outputs is not None:
        tags = symbols.output_table(network).items()
        output_table = {label: _BREAKS_A_FIELD.sub(lambda found: quote(found[0]), tag) for label, tag in tags}
    with files.open_output(path) as stream:
        stream.writelines(_lines(machine, labeling.table, output_table))
        labeling.save(path)
        if network.outputs is not None and not files.is_pipe(path):
            symbols.write_table(symbols.beside(path, "outputs.txt"), output_table)


def _lines(machine: Machine, inputs: symbols.Table, outputs: symbols.Table) -> Iterator[bytes | memoryview]:
    # The first line names the start state.
    first, stop = np.searchsorted(machine.sources, [machine.start, machine.start + 1])
    finals = np.flatnonzero(machine.final_costs < np.inf)
    if first == stop:
        yield f"{machine.start}\t{machine.final_costs[machine.start]:.9g}\n".replace(
            "inf", "Infinity"
        ).encode()
        finals = finals[finals != machine.start]
    order = np.roll(np.arange(len(machine.sources)), -first)
    yield from printed(
        *(machine.sources.take(order), "\t", machine.targets.take(order), "\t"),
        *(
            _column(inputs, machine.inputs.take(order)),
            "\t",
            _column(outputs, machine.outputs.take(order)),
            "\t",
        ),
        *(machine.costs.take(order), "\n"),
    )
    yield from printed(finals, "\t", machine.final_costs.take(finals), "\n")


def _column(table: symbols.Table, labels: Array) -> tuple[Strings, Array]:
    found, positions = symbols.look_up(labels, table, "")
    return Strings.of(symbol or table[0] for symbol in found), positions
