"""The coffee orders by an exported graph in kaldi-decoder, and by fstlm's own search.

Usage: graphs.py coffee.jsgf TOKENS TURNS.jsonl SCORES.npz [TURNS.jsonl SCORES.npz ...]
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import kaldi_decoder
import kaldifst
import numpy as np

import fstlm
from fstlm.wfst.formats.symbol_tables import read_table

BEAM, MOST_ACTIVE = 50, 300


def graph_decoder(graph: Path, beam: float = BEAM, **options: int) -> Callable[[np.ndarray], str]:
    fst, words = kaldifst.StdVectorFst.read(str(graph)), read_table(graph.with_name("words.txt"))
    decoder = kaldi_decoder.FasterDecoder(fst, kaldi_decoder.FasterDecoderOptions(beam=beam, **options))

    def decode(frames: np.ndarray, kept_alive: object = fst) -> str:  # the decoder does not own its graph
        decoder.decode(kaldi_decoder.DecodableCtc(frames))
        labels = kaldifst.get_linear_symbol_sequence(decoder.get_best_path()[1])[2]
        return " ".join(words[label] for label in labels)

    return decode


def by_search(lm: object, tokens: str, scores: list[np.ndarray]) -> list[str]:
    decoder = fstlm.Decoder(lm, tokens=tokens, min_confidence=0)
    return [turn.hyps[0].text if turn.hyps else "" for turn in map(decoder, scores)]


def percent_right(grammar: fstlm.Grammar, texts: list[str], turns: list[fstlm.Turn]) -> float:
    parses = fstlm.parse(grammar, [text or "-" for text in texts])
    return (
        100
        * sum(parse.get("slots") == turn.slots for parse, turn in zip(parses, turns, strict=True))
        / len(turns)
    )


def main(grammar_path: str, tokens: str, *sets: str) -> None:
    grammar = fstlm.load(grammar_path)
    for name, lm in (("grammar", grammar), ("4-gram", fstlm.train(grammar, order=4))):
        with tempfile.TemporaryDirectory() as folder:
            fstlm.save(lm, graph := Path(folder, "HLG.fst"), tokens=tokens)
            for turns_path, scores_path in zip(sets[::2], sets[1::2], strict=True):
                turns, saved = fstlm.load(turns_path), np.load(scores_path)
                scores = [saved[turn.id] for turn in turns]
                ours = percent_right(grammar, by_search(lm, tokens, scores), turns)
                theirs = percent_right(
                    grammar, list(map(graph_decoder(graph, max_active=MOST_ACTIVE), scores)), turns
                )
                print(
                    f"{name:8} {Path(scores_path).stem:32} search {ours:5.1f}  graph {theirs:5.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
