"""What every experiment shares: the data, decodes that are made only once, and tables."""

import hashlib
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import speech

import fstlm
from fstlm import recognizers

HERE = Path(__file__).resolve().parent
TOURIST = HERE.parent.parent / "grammars" / "tourist"
DICTIONARY = HERE / "words.dict"


@dataclass
class Bench:
    data: Path
    work: Path
    split: str  # of DSTC2 and AN4, to report on
    count: int  # of sentences for the main table; the others take a share of it
    jobs: int | None

    def spoken(self, count: int, split: str | None = None) -> list[fstlm.Turn]:
        path = self.data / "dstc2" / f"{split or self.split}.jsonl"
        return speech.spoken_sample(path, count, self.work / "audio")

    @cached_property
    def grammar(self) -> fstlm.Grammar:
        return fstlm.load(TOURIST / "tourist.ebnf")

    def decode(self, turns: Sequence[fstlm.Turn], lm: Any, grammar: Any = None) -> list[fstlm.Turn]:
        """Each recording is decoded once for each model, grammar and decoder, and kept in the work folder."""
        by_state = isinstance(lm, fstlm.StateModel) or grammar is not None

        def key(turn: fstlm.Turn) -> str:
            return Path(turn.audio_path).name + (f" {turn.state}" if by_state else "")

        path = self.work / "decodes" / f"{self._digest(lm, grammar)}.jsonl"
        known = {turn.id: turn for turn in fstlm.load(path)} if path.exists() else {}
        new = {key(turn): replace(turn, id=key(turn)) for turn in turns if key(turn) not in known}
        if new:
            print(f"decoding {len(new)} recordings", file=sys.stderr)
            decoded = fstlm.decode(
                new.values(), lm, dictionary=DICTIONARY, grammar=grammar, jobs=self.jobs, min_confidence=0
            )
            known |= {turn.id: turn for turn in decoded}
            fstlm.save(list(known.values()), path)
        return [replace(turn, hyps=known[key(turn)].hyps) for turn in turns]

    def _digest(self, *sources: Any) -> str:
        """The decoder's source stands for its settings."""
        digest = hashlib.sha256(DICTIONARY.read_bytes())
        for path in sorted(Path(recognizers.__file__).parent.rglob("*.py")):
            digest.update(path.read_bytes())
        with tempfile.TemporaryDirectory() as folder:
            for source in filter(None, sources):
                path = Path(folder, "it.jsgf" if isinstance(source, fstlm.Grammar) else "it.fstlm")
                fstlm.save(source, path)
                digest.update(path.read_bytes())
        return digest.hexdigest()[:16]


def wer(turns: Iterable[fstlm.Turn]) -> str:
    turns = list(turns)
    return f"{fstlm.wer(turns).wer:.1f}" if turns else ""


def wer_with_interval(turns: list[fstlm.Turn]) -> str:
    rates = fstlm.wer(turns)
    return "{:.1f} ({:.1f}–{:.1f})".format(rates.wer, *rates.interval)


def change(before: list[fstlm.Turn], after: list[fstlm.Turn]) -> str:
    """The relative change in errors."""
    return f"{fstlm.wer(after).errors / max(fstlm.wer(before).errors, 1) - 1:+.0%}"


def size(turns: Sequence[fstlm.Turn]) -> str:
    return f"{len(turns):,} sentences, {sum(len(turn.ref.split()) for turn in turns):,} words"


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
