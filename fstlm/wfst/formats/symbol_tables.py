"""OpenFst's symbol tables: the words.txt that goes with an FST, ours or the user's own."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.base.workspace import Workspace, released_blocks
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.text.vocabulary import UNKNOWN, Vocabulary
from fstlm.wfst.formats.fields import Fields
from fstlm.wfst.network import EPSILON, BackoffNetwork, DisambiguatedNetwork, Network
from fstlm.wfst.openfst.binary import Machine, Table
from fstlm.wfst.openfst.labels import BACKOFF, NONTERMINAL, PART_MARKS, RESERVED, look_up, own_table
from fstlm.wfst.openfst.ngram_topology import is_model, unlike_a_model
from fstlm.wfst.operations.basic import has_path

_MISSING = -1
_OUR_FIRST_LINES = b"<eps> 0\n#0 1\n<unk> 2\n"  # no other program begins a table so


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


def write_table(path: FilePath, table: Table, update: bool = False) -> None:
    """With `update`, it is on purpose that the file was read, or written before."""
    files.write(path, ["".join(f"{symbol} {label}\n" for label, symbol in table.items())], update=update)


def extended(table: Table, symbols: Iterable[str]) -> Table:
    """With the symbols that it lacks after its last id, so that all that was built on it stays right."""
    known = set(table.values())
    return table | dict(
        enumerate((one for one in dict.fromkeys(symbols) if one not in known), max(table) + 1)
    )


def stem_of(path: FilePath) -> str:
    """G for lang/G.fst, G.fst.txt and G.fst.gz."""
    name = Path(path).name
    for extension in (".gz", ".bz2", ".xz", ".txt"):
        name = name.removesuffix(extension)
    return Path(name).stem


def beside(path: FilePath, ending: str) -> Path:
    return Path(path).with_name(f"{stem_of(path)}.{ending}")


def tables_for(path: FilePath, words: FilePath | None) -> list[FilePath]:
    """The files that may hold an input's symbols: `words`, or else words.txt and STEM.words.txt beside it."""
    if words is not None:
        return [words]
    nearby = [] if files.is_pipe(path) else [Path(path).with_name("words.txt"), beside(path, "words.txt")]
    return list(filter(files.is_file, nearby))


def table_beside(path: FilePath, reading: Reading, labels: Array) -> Table | None:
    """The table beside an FST with these distinct labels. Of two that have them all, neither is preferred."""
    paths, used = tables_for(path, None), set(labels.tolist()) - {EPSILON}
    tables = [read_table(one, reading) for one in paths]
    fitting = [table for table in tables if table.keys() >= used]
    if len(fitting) > 1 and any(fitting[0][label] != fitting[1][label] for label in used):
        cause = f"{paths[0]} and {paths[1]} give its labels different words"
        raise FstlmError(cause, Place(files.name_of(path)), "name the right one with --words")
    return next(iter(fitting or tables), None)


def table_of_ids(labels: list[str], path: FilePath, words: FilePath | None, reading: Reading) -> Table | None:
    """The table for a text file's distinct labels if they are ids, or None if they are symbols already.

    Words may be numbers too. Where both readings fit the table, naming it in `words` says that they are ids.
    """
    if not labels or not all(map(could_be_id, labels)):
        return None
    ids = np.array(list(map(int, labels)))
    table = table_beside(path, reading, ids) if words is None else read_table(words, reading)
    if table is None:
        return {}
    if not set(labels) <= set(table.values()):
        return table
    if not table.keys() >= set(ids.tolist()):
        return None
    if words is None and any(table[int(label)] != label for label in labels):
        cause = "its labels are numbers, and the symbol table beside it has them both as ids and as words"
        remedy = (
            "if they are ids, as Kaldi writes, name the table with --words; if not, map them to ids first"
        )
        raise FstlmError(cause, Place(files.name_of(path)), remedy)
    return table


def could_be_id(label: str) -> bool:
    return label.isdecimal() and len(label) < 11


def by_id(ids: list[str], table: Table, name: str) -> list[str]:
    found, positions = look_up(np.array(list(map(int, ids))), table, name)
    return [found[position] for position in positions]


def require_labels(tokens: Iterable[str], words: FilePath | None) -> None:
    """Stop if the user's table has no label for one of these class tokens, whose arcs would be dropped."""
    if words is None or not _exists(words):
        return
    ids = _ids_in(read_table(words))
    if missing := [token for token in tokens if _label_of(token, ids) == _MISSING]:
        remedy = f"add a line for {missing[0]} or for {NONTERMINAL}{_class_name(missing[0]) or missing[0]}"
        raise FstlmError(f"has no label for the class {listed(missing)}", Place(files.name_of(words)), remedy)


@dataclass(frozen=True, eq=False)
class Labeling:
    """The labels that an output gives to a vocabulary's words."""

    table: Table
    labels: Array | None  # for each word id; None if they are the ids themselves
    is_ours: bool  # rather than the user's
    path: FilePath | None  # of the table
    is_saved: bool = False
    passed_over: Path | None = None  # a words.txt of the user's that was not asked for
    copy_path: Path | None = None  # for the table, where an older one would mislead a reader

    @classmethod
    def of(cls, vocabulary: Vocabulary, words: FilePath | None) -> "Labeling":
        """By the table at `words` if there is one. Otherwise labels are word ids."""
        ours = own_table(vocabulary.words)
        if words is None or not _exists(words):
            return cls(ours, None, True, words)
        theirs = read_table(words)
        if theirs == ours:
            return cls(ours, None, True, words, is_saved=True)
        return cls.by_table(theirs, vocabulary, words)

    @classmethod
    def by_table(cls, table: Table, vocabulary: Vocabulary, path: FilePath) -> "Labeling":
        """By the user's table, which was read from `path`."""
        return cls({EPSILON: "<eps>"} | table, _labels_in(table, vocabulary), False, path, is_saved=True)

    @classmethod
    def for_output(cls, vocabulary: Vocabulary, output: FilePath, words: FilePath | None) -> "Labeling":
        """By `words`, or else by a table beside the output.

        A words.txt that we wrote keeps its ids and gains the new words, so that it agrees with the new FST
        and with all that was built on it. Any other is left alone, and the table goes to STEM.words.txt.
        """
        if files.is_pipe(output):
            return cls.of(vocabulary, words)
        if words is not None:
            return replace(cls.of(vocabulary, words), copy_path=_place_for_a_copy(output, words))
        usual, ours = Path(output).with_name("words.txt"), own_table(vocabulary.words)
        if not usual.exists():
            return cls(ours, None, True, usual)
        if not _is_ours(usual):
            return cls(ours, None, True, beside(output, "words.txt"), passed_over=usual)
        table = read_table(usual)
        if table == ours:
            return cls(ours, None, True, usual, is_saved=True)
        grown = extended(table, ours.values())
        return cls(grown, _labels_in(grown, vocabulary), True, usual, is_saved=len(grown) == len(table))

    def moved_beside(self, output: FilePath, words: FilePath | None) -> "Labeling":
        """The same labels, for an output in another place."""
        if words is not None:
            return replace(self, copy_path=_place_for_a_copy(output, words))
        usual = Path(output).with_name("words.txt")
        path = usual if _is_ours(usual) or not usual.exists() else beside(output, "words.txt")
        return Labeling(self.table, self.labels, True, path)

    def labels_of(self, word_ids: Array) -> Array:
        """-1 where the user's table lacks the word."""
        return word_ids if self.labels is None else self.labels.take(word_ids)

    def machine(self, network: Network) -> Machine:
        """In a form that is read back as the same kind of network.

        Arcs whose words have no label are dropped. The epsilon arcs of a `DisambiguatedNetwork` read #0.
        """
        workspace, words = Workspace(), network.words
        outputs = words
        if self.labels is not None:
            outputs = workspace.tabulate(
                len(words), self.labels.dtype, lambda arcs: self.labels_of(words[arcs])
            )
        inputs = outputs
        if isinstance(network, DisambiguatedNetwork):
            backoff = np.int32(self.backoff_label())
            inputs = workspace.tabulate(
                len(words),
                outputs.dtype,
                lambda arcs: np.where(outputs[arcs] == EPSILON, backoff, outputs[arcs]),
            )
        if network.outputs is not None:
            outputs = network.outputs
        machine = replace(network.machine, inputs=inputs, outputs=outputs)
        if not self.is_ours and any(_MISSING in labels for labels in released_blocks(inputs)):
            kept = inputs != _MISSING
            self.report_missing(network.vocabulary, network.words, is_vital=not has_path(network, kept))
            machine = machine.with_arcs(np.flatnonzero(kept))
        if not isinstance(network, BackoffNetwork):
            return unlike_a_model(machine)
        if network.state_count == 1 and not is_model(replace(machine, inputs=np.sort(machine.inputs))):
            return machine.behind(self.backoff_label())  # its weights alone do not show that it is a model
        return machine

    def as_part(self, machine: Machine) -> Machine:
        """A class's FST as Kaldi's make-grammar-fst takes it, if the table is one for that."""
        ids = _ids_in(self.table)
        return (
            machine.between(*(ids[mark] for mark in PART_MARKS)) if ids.keys() >= set(PART_MARKS) else machine
        )

    def report_missing(self, vocabulary: Vocabulary, word_ids: Array, is_vital: bool = False) -> None:
        """Note which of these words the user's table lacks, or stop if it lacks most or they are vital."""
        used = np.zeros(len(vocabulary), bool)
        used[word_ids] = True
        used[EPSILON] = False
        is_missing = used & (self.labels_of(np.arange(len(vocabulary))) == _MISSING)
        missing = [vocabulary.words[word] for word in np.flatnonzero(is_missing)]
        lacks = f"lacks {len(missing):,} of the {used.sum():,} words ({listed(missing)})"
        place = Place(files.name_of(self.path or ""))
        if 2 * len(set(missing) - {"<unk>"}) > used[UNKNOWN + 1 :].sum():
            raise FstlmError(lacks, place, self._remedy(missing))
        if is_vital:
            raise FstlmError(f"{lacks}, so no sentence is left", place, "add them to it, or use other words")
        progress.note(f"{place}: {lacks}; their arcs are left out")

    def save(self) -> None:
        """Write the table, if it is new or has grown."""
        if self.path is not None and not self.is_saved:
            write_table(self.path, self.table, update=True)
        if self.copy_path:
            write_table(self.copy_path, self.table, update=True)
        if self.passed_over:
            progress.note(
                f"{self.passed_over} holds other words, so the symbols are in {self.path}; "
                f"to use its ids, add --words {self.passed_over}"
            )

    def backoff_label(self) -> int:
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


def _is_ours(table_path: Path) -> bool:
    return table_path.is_file() and files.head_of(table_path).startswith(_OUR_FIRST_LINES)


def _place_for_a_copy(output: FilePath, words: FilePath) -> Path | None:
    """STEM.words.txt, if a table that we wrote earlier lies beside the output and is not the one in use."""
    usual, own = Path(output).with_name("words.txt"), beside(output, "words.txt")
    outdated = [path for path in (usual, own) if _is_ours(path) and path.resolve() != Path(words).resolve()]
    return own if own in outdated or (outdated and not own.exists()) else None


def _exists(words: FilePath) -> bool:
    return words != files.STANDARD and os.path.exists(words)


def _ids_in(table: Table) -> dict[str, int]:
    return {symbol: label for label, symbol in table.items() if label}


def _labels_in(table: Table, vocabulary: Vocabulary) -> Array:
    """The label of each word id."""
    ids, symbols = _ids_in(table), RESERVED.symbols(vocabulary.words, "<eps>")
    symbols[UNKNOWN] = next((unknown for unknown in ("<unk>", "<UNK>", "[unk]") if unknown in ids), "<unk>")
    return np.array([EPSILON, *(ids.get(one) or _label_of(one, ids) for one in symbols[1:])], np.int32)


def _label_of(symbol: str, ids: dict[str, int]) -> int:
    """A class token that the table lacks takes the label of Kaldi's nonterminal of that name."""
    name = _class_name(symbol)
    spellings = [symbol, NONTERMINAL + name, NONTERMINAL + name.lower()] if name else [symbol]
    return next((ids[spelling] for spelling in spellings if spelling in ids), _MISSING)


def _class_name(symbol: str) -> str:
    """`city` for `$city`, `@city`, `[city]` and `<city>`, and nothing for an ordinary word."""
    return symbol[1:].rstrip("]>@") if symbol.startswith(("$", "@", "[", "<")) else ""
