"""OpenFst's binary files: Kaldi's G.fst, OpenGrm's models and pynini's grammars."""

from dataclasses import replace

from fstlm.base.arrays import sorted_distinct
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.wfst.formats import symbol_tables
from fstlm.wfst.network import Network
from fstlm.wfst.openfst import binary, characters, labels
from fstlm.wfst.openfst.binary import Machine, Table
from fstlm.wfst.openfst.characters import TokenType
from fstlm.wfst.openfst.labels import Interpretation, Side


def read(
    path: FilePath,
    reading: Reading,
    words: FilePath | None = None,
    *,
    side: Side | None = None,
    token_type: TokenType | None = None,
) -> Network:
    """A `BackoffNetwork` if the file is an n-gram model. See `network_of` for what its labels mean."""
    how = Interpretation(files.name_of(path), reading, side, token_type)
    return network_of(binary.decode(files.read_bytes(path), how.name, reading.encoding), how, path, words)


def network_of(machine: Machine, how: Interpretation, path: FilePath, words: FilePath | None) -> Network:
    """Labels are ids in the embedded tables, else in `words` or the table beside `path`, else characters."""
    machine = how.projected(machine)
    if how.token_type or machine.input_symbols:
        return Network.of_spelled(how.of_numbers(machine))
    return Network.of_spelled(how.of_numbers(machine, _table_for(machine, how, path, words)))


def _table_for(machine: Machine, how: Interpretation, path: FilePath, words: FilePath | None) -> Table | None:
    """None for an FST over characters. A table may be at hand all the same, for the output or another FST."""
    used = sorted_distinct(machine.inputs[machine.inputs > 0])
    table = (
        symbol_tables.table_beside(path, how.reading, used)
        if words is None
        else symbol_tables.read_table(words, how.reading)
    )
    either = "add --words words.txt if they are word ids, or else --token-type byte or utf8"
    if not characters.looks_like_text(used):
        if table is None and not machine.output_symbols and len(used):
            raise FstlmError(labels.no_table_error(how.name).cause, Place(how.name), either)
        return table
    if table is None or not table.keys() >= set(used.tolist()) or _spells_words_of(table, machine):
        return None
    if words is None:
        cause = "its labels could be characters, or ids in the symbol table beside it"
        raise FstlmError(cause, Place(how.name), either)
    return table


def _spells_words_of(table: Table, machine: Machine) -> bool:
    """Whether its labels, as characters, spell a word of the table that is too long for chance."""
    try:
        _, spelled = characters.words_of(machine, None, "")
    except FstlmError:
        return False
    return not set(table.values()).isdisjoint(word for word in spelled if len(word) > 2)


def write(
    network: Network, path: FilePath, words: FilePath | None = None, *, part_of: FilePath | None = None
) -> None:
    """Standard arcs, sorted by input. The epsilons of a `DisambiguatedNetwork` are `#0:<eps>`.

    The user's own table is not embedded, since Kaldi's scripts expect `fstprint` to show numbers.
    `part_of` is another output with the same vocabulary, whose labels this shares, as for `fstreplace`.
    """
    labeling = symbol_tables.Labeling.for_output(network.vocabulary, part_of or path, words)
    if part_of is not None:
        labeling = labeling.moved_beside(path, words)
    table = labeling.table if labeling.is_ours else None
    output_table = table if network.outputs is None else labels.output_table(network.output_names)
    machine = replace(labeling.machine(network), input_symbols=table, output_symbols=output_table)
    if part_of is not None:
        machine = labeling.as_part(machine)
    with files.open_output(path) as stream:
        stream.writelines(binary.encode(machine, "standard"))
        labeling.save()
