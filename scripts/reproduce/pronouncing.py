"""Errors of `fstlm.pronounce` on words that are held out of CMU's dictionary, as PocketSphinx ships it.

    python scripts/reproduce/pronouncing.py [dev|test]

A twentieth of the words, by their CRC-32, is dev and another is test. The model learns from neither.
"""

import math
import os
import sys
import tempfile
import time
import zlib

from rapidfuzz.distance import Levenshtein

from fstlm.lexicon import dictionary
from fstlm.verbs.pronouncing import pronounce

SPLITS = ("dev", "test", *["train"] * 18)


def main(split: str = "test") -> None:
    parts: dict[str, dictionary.Pronunciations] = {name: {} for name in SPLITS}
    for word, variants in dictionary.read(dictionary.english_path()).entries.items():
        parts[SPLITS[zlib.crc32(word.encode()) % len(SPLITS)]][word] = variants
    known, held_out = dictionary.Dictionary(parts["train"]), parts[split]

    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
        start = time.process_time()
        pronounce(["zyxtel"], known)
        learned = time.process_time()
        guesses = pronounce(list(held_out), known)
        done = time.process_time()

    wrong = phone_errors = phones = 0
    for word, variants in held_out.items():
        guess = guesses.get(word, [""])[0].split()
        errors, length = min((Levenshtein.distance(guess, one), len(one)) for one in map(str.split, variants))
        wrong, phone_errors, phones = wrong + (errors > 0), phone_errors + errors, phones + length
    share = wrong / len(held_out)
    margin = 1.96 * math.sqrt(share * (1 - share) / len(held_out))
    print(f"{len(known.entries):,} words learned in {learned - start:.1f} core seconds")
    print(f"{len(held_out):,} {split} words pronounced in {done - learned:.1f} core seconds")
    print(f"words wrong: {share:.1%} ± {margin:.1%}; phones wrong: {phone_errors / phones:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
