"""Reading results without fstlm: by hand, with KenLM or with OpenFst."""

import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pynini
import pywrapfst
from rapidfuzz.distance import Levenshtein

from scripts.benchmarks.inputs import KENLM, amount, lines, records
from scripts.benchmarks.measuring import shell


def printed() -> str:
    return Path("stdout").read_text(encoding="utf-8")


def figure(name: str) -> Any:
    """A field of the JSON that was printed."""
    return json.loads(printed())[name]


def ngram_counts(model: Path | str) -> list[int]:
    """What an ARPA file's header says."""
    with open(model, "rb") as file:
        return [int(count) for count in re.findall(rb"ngram +\d+= *(\d+)", file.read(1000))]


def size_of(model: Path) -> str:
    return f"{amount(sum(ngram_counts(model)))} n-grams"


def entries(model: Path | str, prefix: str) -> dict[str, tuple[float, float]]:
    """The log10 probability and backoff of every n-gram that starts with these letters."""
    found = (line.split("\t") for line in shell(f"LC_ALL=C grep -F '\t{prefix}' {model}").splitlines())
    return {words: (float(log10_prob), float(*backoff)) for log10_prob, words, *backoff in found}


def perplexity_in(report: str) -> float:
    """From the summary of KenLM's query. Unknown words are left out."""
    return float(re.findall(r"excluding OOVs:\s(\S+)", report)[0])


def perplexity(model: Path | str, text: Path) -> float:
    return perplexity_in(shell(f"{KENLM}/query -v summary {model} < {text}"))


def log10_probs(model: Path | str, sentences: Iterable[str]) -> list[float]:
    Path("probes.txt").write_text("".join(f"{sentence}\n" for sentence in sentences), encoding="utf-8")
    report = shell(f"{KENLM}/query -v sentence {model} < probes.txt")
    return [float(total) for total in re.findall(r"Total: (\S+)", report)]


def path_log10_probs(network: str, sentences: Iterable[str], words: str = "words.txt") -> list[float]:
    """Of each sentence's best path through an FST, with #0 as epsilon."""
    fst, table = pynini.Fst.read(network).arcsort("ilabel"), pywrapfst.SymbolTable.read_text(words)
    fst.set_input_symbols(None)
    found = []
    for sentence in sentences:
        chain = pynini.Fst()
        chain.set_start(state := chain.add_state())
        for word in sentence.split():
            chain.add_arc(state, pywrapfst.Arc(0, table.find(word), 0, state := chain.add_state()))
        chain.set_final(state)
        for state in chain.states() if table.member("#0") else ():
            chain.add_arc(state, pywrapfst.Arc(0, table.find("#0"), 0, state))
        paths = pynini.compose(chain, fst)
        costs = pynini.shortestdistance(paths, reverse=True)
        found.append(-float(costs[paths.start()]) / math.log(10) if costs else -math.inf)
    return found


def word_error_rate(refs: Iterable[str], hyps: Iterable[str]) -> float:
    pairs = [(ref.split(), hyp.split()) for ref, hyp in zip(refs, hyps, strict=True)]
    return 100 * sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(ref) for ref, _ in pairs)


def best_texts(turns: Path | str) -> list[str]:
    return [turn["hyps"][0]["text"] if turn["hyps"] else "" for turn in records(turns)]


def error_rate(turns: Path, results: Path | str) -> float:
    """Of the first hypotheses in `results`, against the references in `turns`."""
    return word_error_rate((turn["ref"] for turn in records(turns)), best_texts(results))


def first_lines(text: Path, count: int = 20) -> list[str]:
    return lines(text)[:count]
