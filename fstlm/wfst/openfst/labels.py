"""What an FST's labels mean: which side is read, in which symbols, and whether its epsilons are backoff."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.base.hashing import distinct
from fstlm.text.reading import PLAIN, Reading
from fstlm.wfst.openfst import characters
from fstlm.wfst.openfst.binary import Machine, Table
from fstlm.wfst.openfst.characters import TokenType
from fstlm.wfst.openfst.ngram_topology import is_model
from fstlm.wfst.openfst.spelling import Reserved, Spelled, spell

Side = Literal["input", "output"]

RESERVED = Reserved(r"<eps>|<epsilon>|#\d+|#nonterm_begin|#nonterm_end")
BACKOFF = "#0"
NONTERMINAL = "#nonterm:"  # Kaldi's prefix for a class
PART_MARKS = ("#nonterm_begin", "#nonterm_end")  # around each path of a class's own FST, for Kaldi
_OWN_OUTPUT = "tag:"  # how the outputs of a grammar compiled with its tags begin
_CHOOSE_A_SIDE = "add --side input or --side output"


@dataclass(frozen=True)
class Interpretation:
    """How one FST is to be read. Where `side` and `token_type` are None, the FST itself must settle them."""

    name: str
    reading: Reading = PLAIN
    side: Side | None = None
    token_type: TokenType | None = None

    def __post_init__(self) -> None:
        if self.side not in (None, "input", "output"):
            raise FstlmError(f"there is no side {self.side}", remedy="give input or output")
        characters.require_token_type(self.token_type)

    def of_numbers(self, machine: Machine, table: Table | None = None) -> Spelled:
        """Labels are ids in the machine's own tables, or else in `table`, or else characters."""
        if machine.start < 0:
            raise FstlmError("the FST is empty: it has no start state", Place(self.name))
        machine = self.projected(machine)
        input_table, output_table = machine.input_symbols, machine.output_symbols
        if self.token_type or not (table or input_table or output_table):
            return self._of_characters(machine)
        if not (input_table and output_table):
            input_table = input_table or table or output_table
            output_table = output_table or input_table
            if input_table is output_table:
                self._require_one_alphabet(machine, input_table or {})
        input_symbols, inputs = look_up(machine.inputs, input_table, self.name)
        output_symbols, outputs = look_up(machine.outputs, output_table, self.name)
        return self.of_symbols(
            replace(machine, inputs=inputs, outputs=outputs), input_symbols, output_symbols
        )

    def of_symbols(self, machine: Machine, input_symbols: list[str], output_symbols: list[str]) -> Spelled:
        """Labels are positions in two lists of symbols. Outputs that echo the inputs are dropped."""
        if self.side == "input":
            machine, output_symbols = replace(machine, outputs=machine.inputs), input_symbols
        elif self.side == "output":
            machine, input_symbols = replace(machine, inputs=machine.outputs), output_symbols
        words, outputs = _words_of(input_symbols), _words_of(output_symbols)
        numbers = {output: number for number, output in enumerate(dict.fromkeys(["", *outputs]))}
        written = np.array([numbers[output] for output in outputs], np.int32).take(machine.outputs)
        echoed = np.array([numbers.get(word, -1) for word in words], np.int32).take(machine.inputs)
        if np.array_equal(written, echoed):
            return self._of_acceptor(machine, input_symbols, words)
        if not all(output.startswith(_OWN_OUTPUT) for output in numbers if output):
            progress.note(
                f"{self.name} is a transducer, read by its input side; --side output reads the other"
            )
        return spell(replace(machine, outputs=written), words, self.reading, self.name, tuple(numbers))

    def projected(self, machine: Machine) -> Machine:
        """The side that was asked for, on both sides."""
        if self.side is None:
            return machine
        labels, table = machine.inputs, machine.input_symbols
        if self.side == "output":
            labels, table = machine.outputs, machine.output_symbols
        if np.array_equal(machine.inputs, machine.outputs):
            table = table or machine.input_symbols or machine.output_symbols
        return replace(machine, inputs=labels, outputs=labels, input_symbols=table, output_symbols=table)

    def _of_characters(self, machine: Machine) -> Spelled:
        if not (self.token_type or characters.could_be_text(machine.inputs)):
            raise no_table_error(self.name)
        if not np.array_equal(machine.inputs, machine.outputs):
            remedy = f"{_CHOOSE_A_SIDE}, or apply it to a grammar with fstlm rewrite"
            raise FstlmError(
                "is a transducer, and either side could be the grammar", Place(self.name), remedy
            )
        over_words, words = characters.words_of(machine, self.token_type, self.name)
        return spell(over_words, words, self.reading, self.name)

    def _require_one_alphabet(self, machine: Machine, table: Table) -> None:
        """Kaldi's L.fst and HCLG.fst lie beside words.txt too, which fits their outputs alone."""
        differing = (machine.inputs != machine.outputs) & (machine.inputs != 0) & (machine.outputs != 0)
        if any(RESERVED.words([table.get(label, "?") for label in np.unique(machine.inputs[differing])])):
            cause = "is a transducer with one symbol table, which may fit either side"
            raise FstlmError(cause, Place(self.name), _CHOOSE_A_SIDE)

    def _of_acceptor(self, machine: Machine, symbols: list[str], words: list[str]) -> Spelled:
        folded = _without_marker_arcs(machine, symbols)
        is_marked = BACKOFF in symbols or folded is not None
        machine = folded or machine
        spelled = spell(machine, words, self.reading, self.name)
        if is_model(spelled.machine, is_marked):
            return replace(spelled, epsilons="backoff")
        is_respelled = self.reading.lower or self.reading.strip_punctuation
        if is_respelled and is_model(spell(machine, words, PLAIN, self.name).machine, is_marked):
            cause = "is an n-gram model, and --lower or --strip-punctuation would merge or split its words"
            raise FstlmError(cause, Place(self.name), "compile it to .arpa first")
        is_disambiguated = BACKOFF in symbols and not {"", "<eps>"} & set(symbols)
        return replace(spelled, epsilons="disambiguating") if is_disambiguated else spelled


def look_up(labels: Array, table: Table | None, name: str) -> tuple[list[str], Array]:
    """The distinct symbols of these labels, and each label's position among them. Label 0 is epsilon."""
    examples, positions = distinct(labels.astype(np.int64))
    try:
        return [(table or {})[label] if label else "" for label in labels.take(examples).tolist()], positions
    except KeyError as error:
        if not table:
            raise no_table_error(name) from error
        cause = f"label {error} is not in its symbol table"
        raise FstlmError(cause, Place(name), "name the right words.txt with --words") from error


def no_table_error(name: str) -> FstlmError:
    cause = "its labels are numbers, and there is no symbol table for them"
    return FstlmError(cause, Place(name), "put its words.txt beside it, or name that with --words")


def own_table(words: list[str]) -> Table:
    """The table in which a word's label is its id, given a vocabulary's words.

    No arc carries a sentence marker, so their ids go to epsilon and #0. As in arpa2fst's own table, backoff
    arcs then sort where epsilon does.
    """
    return dict(enumerate(["<eps>", BACKOFF, *RESERVED.symbols(words, "<eps>")[2:], "<s>", "</s>"]))


def output_table(output_names: tuple[str, ...]) -> Table:
    return dict(enumerate(RESERVED.symbols(output_names, "<eps>")))


def _words_of(symbols: list[str]) -> list[str]:
    """Kaldi's `#nonterm:city` is the class `$city`."""
    words = RESERVED.words(symbols)
    return ["$" + word[len(NONTERMINAL) :] if word.startswith(NONTERMINAL) else word for word in words]


def _without_marker_arcs(machine: Machine, symbols: list[str]) -> Machine | None:
    """With a start state for `<s>` and final weights for `</s>`, if it has arcs for them as arpa2fst writes.

    That is, without --disambig-symbol: one free arc out of the start, and arcs into one last state.
    """
    if "<s>" not in symbols or "</s>" not in symbols:
        return None
    opening = np.flatnonzero(machine.sources == machine.start)
    closing = np.flatnonzero(machine.inputs == symbols.index("</s>"))
    if len(opening) != 1 or symbols[machine.inputs[opening[0]]] != "<s>" or machine.costs[opening[0]]:
        return None
    end = machine.targets[closing[0]]
    is_dropped = np.isin(np.arange(len(machine.final_costs)), [machine.start, end])
    touching = np.flatnonzero(is_dropped.take(machine.sources) | is_dropped.take(machine.targets))
    if not np.array_equal(touching, np.union1d(opening, closing)) or (machine.targets[closing] != end).any():
        return None
    if np.flatnonzero(machine.final_costs < np.inf).tolist() != [end] or end == machine.targets[opening[0]]:
        return None
    log_finals = np.full(len(is_dropped), -np.inf)
    np.logaddexp.at(log_finals, machine.sources[closing], -machine.costs[closing] - machine.final_costs[end])
    numbers = np.cumsum(~is_dropped) - 1
    inner = machine.with_arcs(np.delete(np.arange(len(machine.sources)), touching))
    return replace(
        inner,
        start=int(numbers[machine.targets[opening[0]]]),
        sources=numbers.take(inner.sources),
        targets=numbers.take(inner.targets),
        final_costs=-log_finals[~is_dropped],
    )
