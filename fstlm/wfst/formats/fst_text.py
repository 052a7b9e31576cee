"""OpenFst's text form, as `fstprint` writes it and `fstcompile` reads it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote, unquote

import numpy as np

from fstlm.base.arrays import Array, group_rows
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Strings
from fstlm.wfst.formats import fst, symbol_tables
from fstlm.wfst.formats.fields import Fields, printed, symbols_of
from fstlm.wfst.network import EPSILON, BackoffNetwork, Network
from fstlm.wfst.openfst import labels
from fstlm.wfst.openfst.binary import Machine, Table
from fstlm.wfst.openfst.characters import TokenType
from fstlm.wfst.openfst.labels import Interpretation, Side

_WEIGHT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?", re.IGNORECASE)
_BREAKS_A_FIELD = re.compile(r"[\s%\x00-\x1f\u200b\ufeff]")


def read(
    path: FilePath,
    reading: Reading,
    words: FilePath | None = None,
    *,
    side: Side | None = None,
    token_type: TokenType | None = None,
) -> Network:
    """An acceptor or a transducer, labeled with symbols, or with numbers as a binary FST is."""
    how = Interpretation(files.name_of(path), reading, side, token_type)
    machine, input_symbols, output_symbols = _parse(Fields(reading.text(path), how.name))
    all_symbols = input_symbols + output_symbols
    are_numbers = all(map(symbol_tables.could_be_id, all_symbols))
    if are_numbers and (
        token_type or symbol_tables.table_of_ids(all_symbols, path, words, reading) is not None
    ):
        inputs, outputs = (np.array(list(map(int, one)), np.int64) for one in (input_symbols, output_symbols))
        machine = replace(machine, inputs=inputs.take(machine.inputs), outputs=outputs.take(machine.outputs))
        return fst.network_of(machine, how, path, words)
    is_transducer = output_symbols is not input_symbols
    if is_transducer and not files.is_pipe(path) and symbol_tables.beside(path, "outputs.txt").exists():
        output_symbols = list(map(unquote, output_symbols))
    return Network.of_spelled(how.of_symbols(machine, input_symbols, output_symbols))


def _parse(fields: Fields) -> tuple[Machine, list[str], list[str]]:
    """Labels are positions in the lists of input and output symbols. An acceptor's lists are one."""
    lines = np.flatnonzero(fields.counts)
    if not len(lines):
        raise FstlmError("the FST is empty: it has no start state", Place(fields.name))
    counts = fields.counts.take(lines)
    arcs, finals = lines[counts > 2], lines[counts <= 2]
    fields.refuse(fields.column(lines, 0), counts > 5, "an arc has at most 5 fields")
    numbers = [fields.column(lines, 0), fields.column(arcs, 1)]
    firsts, states = group_rows(np.concatenate([fields.integers(part, "a state", 2**31) for part in numbers]))
    input_symbols, inputs = symbols_of(fields.column(arcs, 2))
    label_count = 1 if _is_acceptor(fields, arcs, finals, input_symbols) else 2
    output_symbols, outputs = (
        symbols_of(fields.column(arcs, 3)) if label_count == 2 else (input_symbols, inputs)
    )
    fields.refuse(
        fields.column(arcs, 0), fields.counts.take(arcs) < 2 + label_count, "this arc has no output"
    )
    final_costs = np.full(len(firsts), np.inf)
    final_costs[states[: len(lines)][counts <= 2]] = fields.costs(fields.column(finals, 1))
    costs = fields.costs(fields.column(arcs, 2 + label_count))
    sources, targets = states[: len(lines)][counts > 2], states[len(lines) :]
    machine = Machine(int(states[0]), sources, targets, inputs, outputs, costs, final_costs)
    return machine, input_symbols, output_symbols


def _is_acceptor(fields: Fields, arcs: Array, finals: Array, input_symbols: list[str]) -> bool:
    """The number of fields tells, unless every arc has four. Then the last is a weight or an output."""
    counts = fields.counts.take(arcs)
    if (counts != 4).any():
        return not (counts == 5).any()
    column = fields.column(arcs, 3)
    lasts = symbols_of(column)[0]
    if not all(map(_WEIGHT.fullmatch, lasts)) or set(lasts) <= set(input_symbols):
        return False
    if not all(map(str.isdecimal, lasts)):
        return True
    if all(map(str.isdecimal, input_symbols)):
        return False  # ids on both sides, as fstprint writes by default
    if lasts != ["0"] and not (fields.counts.take(finals) == 2).any():
        remedy = "write weights with a point, as in 1.0, or put a weight of 0 after each output"
        fields.refuse(column, counts == 4, "{} could be a weight or an output", remedy)
    return True


def write(network: Network, path: FilePath, words: FilePath | None = None) -> None:
    """Five fields an arc, with symbols for labels. The epsilons of a `DisambiguatedNetwork` are `#0:<eps>`.

    A transducer's output symbols are percent-encoded where they hold spaces, and go to STEM.outputs.txt.
    """
    labeling = symbol_tables.Labeling.for_output(network.vocabulary, path, words)
    machine, output_table = labeling.machine(network), labeling.table
    if network.outputs is not None:
        tags = labels.output_table(network.output_names).items()
        output_table = {label: _BREAKS_A_FIELD.sub(lambda found: quote(found[0]), tag) for label, tag in tags}
    if _could_be_ids(machine.inputs, labeling.table):
        is_model = isinstance(network, BackoffNetwork)
        machine = machine.behind(labeling.backoff_label() if is_model else EPSILON)
    with files.open_output(path) as stream:
        stream.writelines(_lines(machine, labeling.table, output_table))
        labeling.save()
        if network.outputs is not None and not files.is_pipe(path):
            symbol_tables.write_table(symbol_tables.beside(path, "outputs.txt"), output_table)


def _could_be_ids(used: Array, table: Table) -> bool:
    """If all the words are numbers, one arc with another symbol has to show that they are no ids."""
    if not len(used) or not symbol_tables.could_be_id(table[int(used[0])]):
        return False
    return all(symbol_tables.could_be_id(table[label]) for label in np.unique(used).tolist())


def _lines(machine: Machine, inputs: Table, outputs: Table) -> Iterator[bytes | memoryview]:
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


def _column(table: Table, used: Array) -> tuple[Strings, Array]:
    found, positions = labels.look_up(used, table, "")
    return Strings.of(symbol or table[0] for symbol in found), positions
