"""A letter HLG by kaldifst. Usage: kaldifst_graph.py G.fst words.txt tokens.txt HLG.fst

These are the steps of icefall's prepare_lang_fst.py, less the last determinization, which fstlm does not do.
"""

import sys
from pathlib import Path

import kaldifst


def ids_in(path: str) -> dict[str, int]:
    return {symbol: int(label) for symbol, label in map(str.split, Path(path).read_text().splitlines())}


def lexicon(words: dict[str, int], tokens: dict[str, int], backoff: int) -> kaldifst.StdVectorFst:
    """Each spelling ends in the boundary and is its own, so only backoff needs a disambiguation symbol."""
    lines, free = [f"0 0 {backoff} {words['#0']}"], 1
    for word, label in words.items():
        if set(letters := f"{word.upper()}|") <= tokens.keys():
            states = [0, *range(free, free := free + len(word)), 0]
            for step, letter in enumerate(letters):
                lines.append(f"{states[step]} {states[step + 1]} {tokens[letter] + 1} {0 if step else label}")
    return kaldifst.compile("\n".join([*lines, "0"]))


def topology(token_count: int, backoff: int) -> kaldifst.StdVectorFst:
    """It reads nothing for the disambiguation symbol, which saves a pass to remove that."""
    lines = []
    for state in range(token_count):
        for token in range(token_count):
            lines.append(f"{state} {token} {token + 1} {0 if token in (0, state) else token + 1}")
        lines += [f"{state} {state} 0 {backoff}", str(state)]
    return kaldifst.compile("\n".join(lines))


def main(g_path: str, words_path: str, tokens_path: str, output: str) -> None:
    tokens = ids_in(tokens_path)
    spelling, backoff = lexicon(ids_in(words_path), tokens, len(tokens) + 1), len(tokens) + 1
    kaldifst.arcsort(spelling, sort_type="olabel")
    lg = kaldifst.compose(spelling, kaldifst.StdVectorFst.read(g_path))
    kaldifst.determinize_star(lg)
    kaldifst.minimize_encoded(lg)
    kaldifst.arcsort(lg, sort_type="ilabel")
    h = topology(len(tokens), backoff)
    kaldifst.arcsort(h, sort_type="olabel")
    kaldifst.compose(h, lg).write(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
