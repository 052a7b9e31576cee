"""OpenFst's binary files, Kaldi's G.fst among them."""

from dataclasses import replace

from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.wfst import binary, symbols
from fstlm.wfst.network import Network


def read(path: FilePath, reading: Reading, words: FilePath | None = None) -> Network:
    """Symbols are the embedded ones, else those of `words`, else those of the table beside the file."""
    name = files.name_of(path)
    machine = binary.decode(files.read_bytes(path), name, reading.encoding or "utf-8")
    input_table = machine.input_symbols
    if input_table is None and (tables := symbols.tables_for(path, words)):
        input_table = symbols.read_table(tables[0], reading)
    input_symbols, inputs = symbols.look_up(machine.inputs, input_table or machine.output_symbols, name)
    output_symbols, outputs = symbols.look_up(machine.outputs, machine.output_symbols or input_table, name)
    machine = replace(machine, inputs=inputs, outputs=outputs)
    return symbols.network_of(machine, input_symbols, output_symbols, reading, name)


def write(network: Network, path: FilePath, words: FilePath | None = None, backoff: bool = False) -> None:
    """Standard arcs, sorted by input. With `backoff`, epsilon arcs are `#0:<eps>`.

    The user's own table is not embedded, since Kaldi's scripts expect `fstprint` to show numbers.
    """
    labeling = symbols.Labeling.of(network.vocabulary, words)
    table = labeling.table if labeling.is_ours else None
    output_table = table if network.outputs is None else symbols.output_table(network)
    machine = replace(labeling.machine(network, backoff), input_symbols=table, output_symbols=output_table)
    with files.open_output(path) as stream:
        stream.writelines(binary.encode(machine, "standard"))
        labeling.save(path)
