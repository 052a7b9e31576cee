"""A Vosk model's folder: its words, and the labels by which its graph knows them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN
from fstlm.wfst.formats.fields import Fields
from fstlm.wfst.formats.symbol_tables import read_table
from fstlm.wfst.openfst import binary
from fstlm.wfst.openfst.binary import Table


@dataclass(frozen=True)
class VoskModel:
    folder: Path
    table: Table  # by the labels that HCLr.fst writes

    @classmethod
    def read(cls, path: FilePath) -> "VoskModel":
        """From the folder that `vosk.Model` opens, in either of its layouts, or from its graph/."""
        folder = Path(path)
        graph = folder / "graph" if (folder / "graph").is_dir() else folder
        place = Place(files.name_of(path))
        if (graph / "HCLG.fst").exists():
            cause = "it has a ready-made HCLG.fst, so Vosk would ignore any grammar"
            raise FstlmError(cause, place, "use a model with HCLr.fst and Gr.fst, as the small ones are")
        if not (graph / "HCLr.fst").is_file():
            remedy = "name the folder that holds am/, conf/ and graph/"
            raise FstlmError("is not a Vosk model: there is no HCLr.fst", place, remedy)
        if (folder / "rescore").exists() or (folder / "rnnlm").exists():
            progress.note(f"{place}: Vosk rescores with the old model unless rescore/ and rnnlm/ are removed")
        return cls(folder, _relabeled_table(graph))


def _relabeled_table(graph: Path) -> Table:
    """Look-ahead composition renumbers the words, and Kaldi's mkgraph_lookahead.sh has two ways to follow.

    Either the symbol table is renumbered, and Gr.fst is an acceptor; or the table stays, and Gr.fst reads the
    new labels and writes the old. As in Vosk, Gr.fst's own table comes before words.txt.
    """
    data, name = files.read_bytes(graph / "Gr.fst"), str(graph / "Gr.fst")
    header = binary.header_of(data, name)
    table = header.output_symbols or read_table(graph / "words.txt")
    if header.fst_type == "ngram":
        return table
    machine = binary.decode(data, name)
    old, firsts = np.unique(machine.outputs, return_index=True)
    old, new = old[old > 0], machine.inputs.take(firsts)[old > 0]
    if np.array_equal(old, new):
        return table
    if files.is_file(graph / "relabel"):  # it also has the words that the old Gr.fst does not use
        old, new = _pairs_in(graph / "relabel")
    renumbered = {label: table[word] for word, label in zip(old.tolist(), new.tolist()) if word in table}
    return {0: "<eps>"} | dict(sorted(renumbered.items()))


def _pairs_in(path: Path) -> tuple[Array, Array]:
    fields = Fields(PLAIN.text(path), str(path))
    lines = np.flatnonzero(fields.counts)
    fields.refuse(fields.column(lines, 0), fields.counts.take(lines) != 2, "expected two labels on a line")
    old, new = (fields.integers(fields.column(lines, column), "a label", 2**31) for column in (0, 1))
    return old, new
