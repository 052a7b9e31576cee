"""For Kaldi: a lexicon, and a lang folder from which compile-graph and make-grammar-fst build the graph.

A folder that is written again keeps every id, and the files that have not changed keep their dates. So after
a change to one class, only that class's part needs to be compiled again.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.lexicon.dictionary import Dictionary
from fstlm.lexicon.pronouncing import pronounce
from fstlm.ngram.classes.folders import fst_paths
from fstlm.recognizers.runtimes import kaldi_lexicon
from fstlm.recognizers.runtimes.kaldi_lexicon import NONTERMINAL_PHONES, Entry, PhoneSet
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.vocabulary import MARKERS, UNKNOWN, Vocabulary
from fstlm.wfst.formats.symbol_tables import extended, read_table
from fstlm.wfst.network import EPSILON, DisambiguatedNetwork, Network
from fstlm.wfst.openfst import binary
from fstlm.wfst.openfst.binary import Machine, Table
from fstlm.wfst.openfst.labels import BACKOFF, NONTERMINAL, PART_MARKS, RESERVED
from fstlm.wfst.openfst.spelling import Reserved
from fstlm.wfst.operations.basic import has_path

_RESERVED = Reserved(rf"{RESERVED.pattern}|{NONTERMINAL}[^\0]*")
_UNKNOWN_WORDS = ("<unk>", "<UNK>", "[unk]")


def write_lexicon(
    vocabulary: Vocabulary, dictionary: Dictionary, language: str | None, path: FilePath
) -> None:
    """lexicon.txt: a line for each pronunciation of each word, guessed where the dictionary has none."""
    files.write(path, kaldi_lexicon.lexicon_lines(_entries(vocabulary, dictionary, language, "SIL")))


def write_lang(
    top: Network,
    parts: Mapping[str, Network],
    dictionary: Dictionary,
    language: str | None,
    phone_set: PhoneSet,
    folder: Path,
    base_words: FilePath | None,
) -> None:
    """G.fst, parts/NAME.fst, L_disambig.fst, lexicon.txt, words.txt, phones.txt and phones/disambig.int.

    Args:
        top: The grammar or n-gram, with a token for each class.
        parts: The members of each class, by token.
        dictionary: Pronunciations in the model's phones.
        language: For the words that must be guessed.
        phone_set: The model's.
        folder: Where to write.
        base_words: A word table to extend, in place of the folder's own.
    """
    part_paths = fst_paths(tuple(parts), folder / "parts")
    nonterminals = {token: NONTERMINAL + path.stem for token, path in part_paths.items()}
    words = {word for network in (top, *parts.values()) for word in network.vocabulary.words}
    entries = _entries(Vocabulary.of(words - set(parts)), dictionary, language, phone_set.silence)
    marked = kaldi_lexicon.disambiguated(phone_set.in_positions(entries), phone_set.silence)

    marks = [*PART_MARKS, *nonterminals.values()] if parts else []
    word_table = extended(_old_words(folder, base_words), [BACKOFF, *marks, *(word for word, _ in entries)])
    numbers = sorted(
        {phones[-1] for _, phones in marked if phones[-1][0] == "#"}, key=lambda one: int(one[1:])
    )
    special = [*NONTERMINAL_PHONES, *nonterminals.values()] if parts else []
    phone_table = extended(_old_phones(folder, phone_set), [BACKOFF, *special, *numbers])
    word_ids, phone_ids = _ids_in(word_table), _ids_in(phone_table)

    # Only what can be said has a label: an empty class, like a word without phones, loses its arcs.
    labels = {word: word_ids[word] for word, _ in entries}
    labels["<unk>"] = next((labels[one] for one in _UNKNOWN_WORDS if one in labels), -1)
    machines = {token: _labeled(part, labels, {}, word_ids[BACKOFF]) for token, part in parts.items()}
    calls = {token: word_ids[nonterminals[token]] for token, machine in machines.items() if machine}
    if (grammar := _labeled(top, labels, calls, word_ids[BACKOFF])) is None:
        raise FstlmError("none of its sentences can be pronounced", Place(top.name), "add to --dictionary")
    if empty := [token for token in parts if token not in calls]:
        progress.note(f"G.fst leaves out {listed(empty)}, for want of members")
    _update(folder / "G.fst", binary.encode(grammar, "standard"))
    for token, machine in machines.items():
        if machine:
            part = machine.between(*(word_ids[mark] for mark in PART_MARKS))
            _update(part_paths[token], binary.encode(part, "standard"))

    lexicon = kaldi_lexicon.lexicon_machine(
        marked, phone_set, list(nonterminals.values()), phone_ids, word_ids
    )
    _update(
        folder / "L_disambig.fst", [binary.to_pynini(lexicon, "standard").arcsort("olabel").write_to_string()]
    )
    _update(folder / "lexicon.txt", kaldi_lexicon.lexicon_lines(entries))
    for name, table in (("words.txt", word_table), ("phones.txt", phone_table)):
        _update(folder / name, (f"{symbol} {label}\n" for label, symbol in table.items()))
    disambiguating = (f"{label}\n" for label, symbol in phone_table.items() if re.fullmatch(r"#\d+", symbol))
    _update(folder / "phones" / "disambig.int", disambiguating)


def _entries(
    vocabulary: Vocabulary, dictionary: Dictionary, language: str | None, silence: str
) -> list[Entry]:
    """The dictionary's unknown word comes first, if it has one."""
    words = vocabulary.words[len(MARKERS) :]
    marks = {word for word in words if word[0] in "<[" and word in dictionary.entries}  # as [noise]
    found = pronounce((word for word in words if word not in marks), [dictionary], language, silence=silence)
    found.report()
    found.entries |= {word: dictionary.entries[word] for word in marks}
    symbols = dict(zip(words, _RESERVED.symbols(["", *words], "<eps>")[1:]))
    pronounced = {one: dictionary.entries[one] for one in _UNKNOWN_WORDS if one in dictionary.entries}
    pronounced |= {symbols[word]: found.entries[word] for word in words if word in found.entries}
    return [(word, tuple(one.split())) for word, variants in pronounced.items() for one in variants if one]


def _old_words(folder: Path, base_words: FilePath | None) -> Table:
    own = folder / "words.txt"
    tables = [read_table(path) for path in (base_words, own if own.exists() else None) if path]
    if len(tables) > 1 and not tables[0].items() <= tables[1].items():
        remedy = "write to a new folder, or leave out --words to keep these ids"
        raise FstlmError(f"its ids are not those of {base_words}", Place(str(own)), remedy)
    return {EPSILON: "<eps>"} | (tables[-1] if tables else {})


def _old_phones(folder: Path, phone_set: PhoneSet) -> Table:
    if not (own := folder / "phones.txt").exists():
        return phone_set.table
    if not phone_set.table.items() <= (table := read_table(own)).items():
        raise FstlmError(
            f"its ids are not those of {phone_set.name}", Place(str(own)), "write to a new folder"
        )
    return table


def _ids_in(table: Table) -> dict[str, int]:
    return {symbol: label for label, symbol in table.items()}


def _labeled(
    network: Network, labels: Mapping[str, int], calls: Mapping[str, int], backoff: int
) -> Machine | None:
    """None if no sentence is left. A nonterminal writes nothing, so results hold only words."""
    words = network.vocabulary.words
    symbols: Sequence[str] = _RESERVED.symbols(words, "<eps>")
    outputs = np.array([0 if word in calls else labels.get(one, -1) for word, one in zip(words, symbols)])
    inputs = np.array([calls.get(word, output) for word, output in zip(words, outputs.tolist())])
    is_model = isinstance(network, DisambiguatedNetwork)
    inputs[EPSILON], outputs[EPSILON] = backoff if is_model else EPSILON, EPSILON
    kept = inputs.take(network.words) >= 0
    if not is_model and (network.words[~kept] == UNKNOWN).any():
        progress.note(
            f"{network.name}: the dictionary has no <unk>, so sentences with a wildcard are left out"
        )
    if not has_path(network, kept):
        return None
    machine = replace(network.machine, inputs=inputs.take(network.words), outputs=outputs.take(network.words))
    return machine.with_arcs(np.flatnonzero(kept))


def _update(path: Path, pieces: Iterable[str | bytes | memoryview]) -> None:
    content = b"".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)
    if not path.is_file() or files.read_bytes(path) != content:
        files.write(path, [content], update=True)
