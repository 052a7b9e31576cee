"""OpenFst's symbol tables: the words.txt that goes with an FST, ours or the user's own."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.base.hashing import distinct
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.text.vocabulary import END, UNKNOWN, Vocabulary
from fstlm.wfst.algorithms import has_path
from fstlm.wfst.binary import Machine
from fstlm.wfst.formats.fields import Fields
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.spelling import Reserved, spell

Table = dict[int, str]
RESERVED = Reserved(r"<eps>|<epsilon>|#\d+")
BACKOFF = "#0"
_MISSING = -1


def read_table(path: FilePath, reading: Reading = PLAIN) -> Table:
    fields = Fields(reading.text(path), files.name_of(path))
    lines = np.flatnonzero(fields.counts)
    symbols, counts = fields.column(lines, 0), fields.counts.take(lines)
    fields.refuse(symbols, counts < 2, "a symbol table has a word and its id on each line")
    ids = fields.integers(fields.column(lines, counts - 1), "an id", 2**31)
    # To Kaldi a no-break space is a letter, so a symbol runs up to the id.
    lasts = fields.column(lines, counts - 2)
    symbols = replace(symbols, lengths=lasts.starts + lasts.lengths - symbols.starts)
    table = dict(zip(ids.tolist(), symbols.strings().tolist()))
    if len(table) < len(ids):
        repeated = np.ones(len(ids), bool)
        repeated[np.unique(ids, return_index=True)[1]] = False
        fields.refuse(symbols, repeated, "{} has the id of an earlier word")
    return table


def write_table(path: FilePath, table: Table) -> None:
    files.write(path, ["".join(f"{symbol} {label}\n" for label, symbol in table.items())])


def stem_of(path: FilePath) -> str:
    """G for lang/G.fst, G.fst.txt and G.fst.gz."""
    name = Path(path).name
    for extension in (".gz", ".bz2", ".xz", ".txt"):
        name = name.removesuffix(extension)
    return Path(name).stem


def beside(path: FilePath, ending: str) -> Path:
    return Path(path).with_name(f"{stem_of(path)}.{ending}")


def tables_for(path: FilePath, words: FilePath | None) -> list[FilePath]:
    """The files that may hold an input's symbols, the likeliest first."""
    if words is not None:
        return [words]
    nearby = [] if files.is_pipe(path) else [Path(path).with_name("words.txt"), beside(path, "words.txt")]
    return list(filter(os.path.isfile, nearby))


def look_up(labels: Array, table: Table | None, name: str) -> tuple[list[str], Array]:
    """The distinct symbols of these labels, and each label's position among them. Label 0 is epsilon."""
    examples, positions = distinct(labels.astype(np.int64))
    try:
        return [(table or {})[label] if label else "" for label in labels.take(examples).tolist()], positions
    except KeyError as error:
        cause = f"label {error} is not in its symbol table"
        if not table:
            cause = "its labels are numbers, and there is no symbol table for them"
        raise FstlmError(
            cause, Place(name), "put its words.txt beside it, or name that with --words"
        ) from error


def table_of_ids(labels: list[str], path: FilePath, words: FilePath | None, reading: Reading) -> Table | None:
    """The table for a text file's distinct labels if they are ids, or None if they are symbols already."""
    if not labels or not all(label.isdecimal() and len(label) < 11 for label in labels):
        return None
    tables = [read_table(table, reading) for table in tables_for(path, words)]
    if any(set(labels) <= set(table.values()) for table in tables):
        return None  # the words themselves are numbers
    return tables[0] if tables else {}


def by_id(ids: list[str], table: Table, name: str) -> list[str]:
    found, positions = look_up(np.array(list(map(int, ids))), table, name)
    return [found[position] for position in positions]


def network_of(
    machine: Machine, inputs: list[str], outputs: list[str], reading: Reading, name: str
) -> Network:
    """From labels that are positions in two lists of symbols. Outputs that echo the inputs are dropped."""
    inputs, outputs = RESERVED.words(inputs), RESERVED.words(outputs)
    numbers = {output: number for number, output in enumerate(dict.fromkeys(["", *outputs]))}
    written = np.array([numbers[output] for output in outputs], np.int32).take(machine.outputs)
    echoed = np.array([numbers.get(symbol, _MISSING) for symbol in inputs], np.int32).take(machine.inputs)
    output_names = () if np.array_equal(written, echoed) else tuple(numbers)
    if machine.start < 0:
        raise FstlmError("the FST is empty: it has no start state", Place(name))
    return spell(replace(machine, outputs=written), inputs, reading, name, output_names).network


@dataclass(frozen=True, eq=False)
class Labeling:
    """The labels that an output gives to a vocabulary's words."""

    table: Table
    labels: Array  # for each word id
    is_ours: bool  # rather than the user's
    path: FilePath | None  # the --words file

    @classmethod
    def of(cls, vocabulary: Vocabulary, words: FilePath | None) -> "Labeling":
        """By the table at `words` if there is one. Otherwise labels are word ids."""
        symbols = RESERVED.symbols(vocabulary.words, "<eps>")
        # As in arpa2fst's own table, #0 comes first, so backoff arcs sort where epsilon does.
        ours = dict(enumerate([symbols[EPSILON], BACKOFF, *symbols[END + 1 :], "<s>", "</s>"]))
        theirs = (
            read_table(words)
            if words is not None and words != files.STANDARD and os.path.exists(words)
            else ours
        )
        if theirs == ours:
            return cls(ours, np.arange(len(symbols), dtype=np.int32), True, words)
        ids = {symbol: label for label, symbol in theirs.items() if label}
        symbols[UNKNOWN] = next(
            (unknown for unknown in ("<unk>", "<UNK>", "[unk]") if unknown in ids), "<unk>"
        )
        labels = np.array([EPSILON, *(ids.get(symbol, _MISSING) for symbol in symbols[1:])], np.int32)
        return cls({EPSILON: "<eps>"} | theirs, labels, False, words)

    def machine(self, network: Network, backoff: bool) -> Machine:
        """Arcs whose words have no label are dropped. With `backoff`, epsilon arcs read #0."""
        outputs = network.words if self.is_ours else self.labels.take(network.words)
        inputs = (
            np.where(outputs == EPSILON, np.int32(self._backoff_label()), outputs) if backoff else outputs
        )
        if network.outputs is not None:
            outputs = network.outputs
        columns = [network.sources, network.targets, inputs, outputs, network.costs]
        if not self.is_ours and not (kept := inputs != _MISSING).all():
            self.report_missing(network.vocabulary, network.words, is_vital=not has_path(network, kept))
            columns = [column[kept] for column in columns]
        sources, targets, inputs, outputs, costs = columns
        return Machine(network.start, sources, targets, inputs, outputs, costs, network.final_costs)

    def report_missing(self, vocabulary: Vocabulary, word_ids: Array, is_vital: bool = False) -> None:
        """Note which of these words the user's table lacks, or stop if it lacks most or they are vital."""
        used = np.zeros(len(vocabulary), bool)
        used[word_ids] = True
        used[EPSILON] = False
        missing = [vocabulary.words[word] for word in np.flatnonzero(used & (self.labels == _MISSING))]
        lacks = f"lacks {len(missing):,} of the {used.sum():,} words ({listed(missing)})"
        place = Place(files.name_of(self.path or ""))
        if 2 * len(set(missing) - {"<unk>"}) > used[UNKNOWN + 1 :].sum():
            raise FstlmError(lacks, place, self._remedy(missing))
        if is_vital:
            raise FstlmError(f"{lacks}, so no sentence is left", place, "add them to it, or use other words")
        progress.note(f"{place}: {lacks}; their arcs are left out")

    def save(self, output: FilePath) -> None:
        """Write our table to the --words file, or else beside the output. No words.txt is ever replaced."""
        if self.path is not None:
            if self.path == files.STANDARD or not os.path.exists(self.path):
                write_table(self.path, self.table)
        elif not files.is_pipe(output):
            usual = Path(output).with_name("words.txt")
            if not usual.exists():
                write_table(usual, self.table)
            elif not self._is_at(usual):
                write_table(beside(output, "words.txt"), self.table)
                progress.note(
                    f"{usual} holds other words, so the symbols are in {beside(output, 'words.txt')}; "
                    f"to use its ids, add --words {usual}"
                )

    def _is_at(self, path: Path) -> bool:
        try:
            return read_table(path) == self.table
        except FstlmError:
            return False

    def _backoff_label(self) -> int:
        for label, symbol in self.table.items():
            if symbol == BACKOFF:
                return label
        remedy = f"add the line '{BACKOFF} {max(self.table) + 1}', as Kaldi's prepare_lang.sh does"
        raise FstlmError(
            f"has no {BACKOFF}, which backoff arcs need", Place(files.name_of(self.path or "")), remedy
        )

    def _remedy(self, missing: list[str]) -> str:
        known = set(self.table.values())
        if 2 * sum(word.lower() in known for word in missing) > len(missing):
            return "it has them in lower case, so add --lower"
        if 2 * sum(word.upper() in known for word in missing) > len(missing):
            return "it has them in upper case, so make the input upper case too"
        return "name the recognizer's own words.txt, or a new file to have one written"


def output_table(network: Network) -> Table:
    """The symbols of a transducer's outputs."""
    return dict(enumerate(RESERVED.symbols(network.output_names, "<eps>")))
