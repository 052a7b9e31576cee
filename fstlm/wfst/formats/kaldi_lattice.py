"""Kaldi's text archives of lattices, as `lattice-copy ark:lat.1 ark,t:-` writes them."""

from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, offsets_of, sort_order
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Spans, Strings
from fstlm.wfst.formats import symbol_tables
from fstlm.wfst.formats.fields import Fields, part, printed, symbols_of
from fstlm.wfst.lattice import Lattice, join, spoken_word
from fstlm.wfst.network import Network
from fstlm.wfst.openfst.binary import MAGIC, Machine
from fstlm.wfst.openfst.labels import RESERVED
from fstlm.wfst.openfst.spelling import carried, only_final, spell


def read(
    path: FilePath, reading: Reading, words: FilePath | None = None, model_words: Container[str] = ()
) -> list[Lattice]:
    """Compact lattices or not, labeled with words or with the ids of `words` or of the words.txt beside them.

    Graph costs are the networks' costs. Alignments are not kept. The lattices share one vocabulary.
    Fillers such as `[noise]` are epsilon, unless they are among `model_words`.
    """
    name = files.name_of(path)
    if b" " + MAGIC in files.head_of(path)[:1024]:
        source = f'"ark:gunzip -c {name} |"' if name.endswith(".gz") else f"ark:{name}"
        raise FstlmError("is a binary archive", Place(name), f"convert it with lattice-copy {source} ark,t:-")
    fields = Fields(reading.text(path), name)
    keys, lines = _keys_and_entries(fields)
    if not len(keys):
        raise FstlmError("holds no lattice", Place(name))
    counts = fields.counts.take(lines)
    is_arc = counts > 2
    sources, targets, starts, bounds = _joined_states(fields, keys, lines, is_arc)

    # A line is `state [weight]` or `source target [transition-id] word [weight]`, and a weight has a comma.
    lasts = fields.column(lines, counts - 1)
    commas = fields.find(lasts, ",")
    weighted = (counts == 2) | (counts == 5) | ((counts == 4) & (commas < lasts.lengths))
    costs, acoustic_costs = _weights(fields, part(lasts, 0, lasts.lengths * weighted), commas * weighted)
    costs[acoustic_costs == np.inf] = np.inf
    found, positions = symbols_of(fields.column(lines[is_arc], (counts - 1 - weighted)[is_arc]))
    if (table := symbol_tables.table_of_ids(found, path, words, reading)) is not None:
        found = symbol_tables.by_id(found, table, name)
    phrases = [*(spoken_word(symbol, model_words) for symbol in found), ""]
    labels = np.full(len(lines), len(found))  # a final weight's arc reads the last phrase, which is empty
    labels[is_arc] = positions

    machine = Machine(0, sources, targets, labels, labels, costs, only_final(bounds[-1], bounds[1:] - 1))
    spelled = spell(machine, phrases, reading, name)
    whole = Network.of_spelled(spelled)
    starts, bounds = (
        spelled.states.take(starts),
        np.append(spelled.states.take(bounds[:-1]), whole.state_count),
    )
    ids = fields.column(keys, 0).strings().tolist()
    return list(_split(whole, carried(acoustic_costs, spelled.arcs), ids, starts, bounds))


def _joined_states(
    fields: Fields, keys: Array, lines: Array, is_arc: Array
) -> tuple[Array, Array, Array, Array]:
    """All the lattices in one numbering: each line's source and target, each start, and the state offsets.

    Each lattice gets a last state of its own, so that a final weight is an arc too, with an acoustic cost.
    """
    owners = np.searchsorted(keys, lines) - 1
    sources = fields.integers(fields.column(lines, 0), "a state")
    targets = sources.copy()
    targets[is_arc] = fields.integers(fields.column(lines[is_arc], 1), "a state")
    sizes = np.full(len(keys), 2)
    np.maximum.at(sizes, owners, np.maximum(sources, targets) + 2)
    bounds = offsets_of(sizes)
    if bounds[-1] > limits.ARCS:
        raise FstlmError(f"has over {limits.ARCS:,} states", Place(fields.name), "split the archive")
    sources += bounds.take(owners)
    targets = np.where(is_arc, targets + bounds.take(owners), bounds.take(owners + 1) - 1)
    starts = bounds[:-1].copy()
    starts[owners[::-1]] = sources[::-1]  # the source of a lattice's first line, which is assigned last
    return sources, targets, starts, bounds


def _keys_and_entries(fields: Fields) -> tuple[Array, Array]:
    """A lone field is a key if it is not a number or follows a blank line, and otherwise a final state."""
    lines = np.flatnonzero(fields.counts)
    counts, firsts = fields.counts.take(lines), fields.column(lines, 0)
    is_key = counts == 1
    lone = np.flatnonzero(is_key & (np.diff(lines, prepend=-2) == 1))
    is_key[lone] = [not field.isdecimal() for field in firsts.take(lone).strings().tolist()]
    fields.refuse(firsts, ~is_key[:1], "expected the id of an utterance, alone on its line")
    fields.refuse(firsts, counts > 5, "an arc has at most 5 fields")
    return lines[is_key], lines[~is_key]


def _weights(fields: Fields, weights: Spans, commas: Array) -> tuple[Array, Array]:
    """The graph and acoustic costs of `GRAPH,ACOUSTIC[,ALIGNMENT]`, given where each first comma is."""
    fields.refuse(weights, (weights.lengths > 0) & (commas == weights.lengths), "{} is not GRAPH,ACOUSTIC")
    acoustic = part(weights, commas + 1, fields.find(weights, ",", commas + 1))
    return fields.costs(part(weights, 0, commas)), fields.costs(acoustic)


def _split(
    whole: Network, acoustic: Array, ids: list[str], starts: Array, bounds: Array
) -> Iterator[Lattice]:
    for key, start, (first, stop) in zip(ids, starts.tolist(), pairwise(bounds.tolist())):
        arcs = slice(whole.offsets[first], whole.offsets[stop])
        network = Network(
            whole.vocabulary,
            start - first,
            whole.sources[arcs] - first,
            whole.targets[arcs] - first,
            whole.words[arcs],
            whole.costs[arcs],
            whole.final_costs[first:stop],
            name=whole.name,
        )
        yield Lattice(key, network, acoustic[arcs])


def write(lattices: Sequence[Lattice], path: FilePath, words: FilePath | None = None) -> None:
    """Compact lattices with no alignments. Labels are words, or the ids of `words`, which Kaldi needs.

    The table is written if it does not exist. White space in an utterance's id becomes `_`.
    """
    with files.open_output(path) as stream:
        if lattices:
            whole, starts = join([lattice.network for lattice in lattices])
            labeling = symbol_tables.Labeling.of(whole.vocabulary, words)
            if words is None:
                labels = RESERVED.symbols(whole.vocabulary.words, "<eps>")
            else:
                labels = list(map(str, labeling.labels_of(np.arange(len(whole.vocabulary))).tolist()))
                labeling.save()
            kept = labeling.labels_of(whole.words) >= 0
            if not kept.all():
                labeling.report_missing(whole.vocabulary, whole.words)
            stream.writelines(_lines(lattices, whole, starts, np.flatnonzero(kept), labels))
            stream.write(b"\n")


def _lines(
    lattices: Sequence[Lattice], whole: Network, starts: Array, arcs: Array, labels: list[str]
) -> Iterator[memoryview]:
    """Keys, arcs and final states are printed apart, and then put in order."""
    bounds = offsets_of(np.array([lattice.network.state_count for lattice in lattices]))
    owners = np.repeat(np.arange(len(lattices)), np.diff(bounds))
    numbers = np.arange(whole.state_count) - bounds.take(owners)
    acoustic = np.concatenate([lattice.acoustic_costs for lattice in lattices]).take(arcs)
    sources, finals = whole.sources.take(arcs), np.flatnonzero(whole.final_costs < np.inf)
    keys = "".join("_".join(lattice.id.split()) + " \n" for lattice in lattices)
    arc_lines = printed(
        *(numbers.take(sources), "\t", numbers.take(whole.targets.take(arcs)), "\t"),
        *((Strings.of(labels), whole.words.take(arcs)), "\t"),
        *(whole.costs.take(arcs), ",", acoustic, ",\n"),
    )
    final_lines = printed(numbers.take(finals), "\t", whole.final_costs.take(finals), ",0,\n")
    codes = np.frombuffer(b"".join([keys.encode(), *arc_lines, *final_lines, b"\n"]), np.uint8)
    lines = Strings(codes, np.append(0, np.flatnonzero(codes == ord("\n")) + 1))
    states = np.concatenate([sources, finals])
    yield lines.join(_line_order(states, owners.take(states), starts))


def _line_order(states: Array, owners: Array, starts: Array) -> Array:
    """The rows to write of: a key for each lattice, then a line for each of `states`, then one blank line.

    A lattice is its key, its start's lines, the others, and a blank. Its first line names the start state,
    so one whose start has no line is written as empty.
    """
    lattices = np.arange(len(starts))
    is_start = states == starts.take(owners)
    written = np.flatnonzero(np.isin(owners, owners[is_start]))
    blanks = np.full(len(lattices) - 1, len(lattices) + len(states))
    rows = np.concatenate([lattices, len(lattices) + written, blanks])
    row_owners = np.concatenate([lattices, owners.take(written), lattices[:-1]])
    ranks = np.concatenate([np.zeros_like(lattices), 2 - is_start.take(written), np.full(len(blanks), 3)])
    return rows.take(sort_order(row_owners, ranks))
