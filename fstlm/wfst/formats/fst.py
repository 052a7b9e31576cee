"""OpenFst's binary files, Kaldi's G.fst among them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.wfst import binary, symbols
from fstlm.wfst.backoff import BackoffNetwork
from fstlm.wfst.network import Network

if TYPE_CHECKING:
    import pynini


def read(path: FilePath, reading: Reading, words: FilePath | None = None) -> Network:
    """Symbols are the embedded ones, else those of `words`, else those of the table beside the file."""
    name = files.name_of(path)
    machine = binary.decode(files.read_bytes(path), name, reading.encoding or "utf-8")
    if machine.input_symbols is None and (tables := symbols.tables_for(path, words)):
        machine = replace(machine, input_symbols=symbols.read_table(tables[0], reading))
    return _network_of(machine, reading, name)


def from_pynini(fst: "pynini.Fst") -> Network:
    """The words are those of its symbol tables."""
    machine = binary.decode(fst.write_to_string(), "<fst>")
    if not (machine.input_symbols or machine.output_symbols):
        raise FstlmError("has no symbol table", Place("<fst>"), "give it one with set_input_symbols")
    return _network_of(machine, PLAIN, "<fst>")


def _network_of(machine: binary.Machine, reading: Reading, name: str) -> Network:
    input_table = machine.input_symbols
    input_symbols, inputs = symbols.look_up(machine.inputs, input_table or machine.output_symbols, name)
    output_symbols, outputs = symbols.look_up(machine.outputs, machine.output_symbols or input_table, name)
    machine = replace(machine, inputs=inputs, outputs=outputs)
    return symbols.network_of(machine, input_symbols, output_symbols, reading, name)


def write(network: Network, path: FilePath, words: FilePath | None = None, backoff: bool = False) -> None:
    """Standard arcs, sorted by input. With `backoff`, epsilon arcs are `#0:<eps>`.

    The user's own table is not embedded, since Kaldi's scripts expect `fstprint` to show numbers.
    """
    labeling = symbols.Labeling.of(network.vocabulary, words)
    backoff = backoff or isinstance(network, BackoffNetwork)
    with files.open_output(path) as stream:
        stream.writelines(binary.encode(_machine(network, labeling, backoff), "standard"))
        labeling.save(path)


def to_pynini(network: Network, arc_type: str = "standard") -> "pynini.Fst":
    """With symbol tables, and with epsilon arcs as epsilon."""
    import pynini

    machine = _machine(network, symbols.Labeling.of(network.vocabulary, None), backoff=False)
    return pynini.Fst.read_from_string(b"".join(binary.encode(machine, arc_type)))


def _machine(network: Network, labeling: symbols.Labeling, backoff: bool) -> binary.Machine:
    table = labeling.table if labeling.is_ours else None
    output_table = table if network.outputs is None else symbols.output_table(network)
    return replace(labeling.machine(network, backoff), input_symbols=table, output_symbols=output_table)
