"""Whether synthetic confusions point at real errors, for docs/recipes.md.

Usage: synthetic.py REPORT.json DECODED.jsonl..., where the report is of a recipe with voices, and the turns
are real recordings with slots, as `fstlm decode` wrote them with the same grammar and acoustic model.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import fstlm


def main(report: str, *decoded: str) -> None:
    synthetic = json.loads(Path(report).read_text())["synthetic"]
    ranked = [(one["slot"], one["said"], one["heard"]) for one in synthetic["confusions"]]
    pairs, on_the_page = set(ranked), set(ranked[:20])
    entries = {pair[:2] for pair in pairs}
    print(f"synthetic: {synthetic['understood']:.1f}% understood, {len(pairs)} confusions")
    for path in decoded:
        turns = fstlm.load(path)
        values = [
            (slot, said, turn.hyps[0].slots.get(slot))
            for turn in turns
            if turn.hyps
            for slot, said in turn.slots.items()
        ]
        errors = [one for one in values if one[1] != one[2]]
        right = sum(bool(turn.hyps) and turn.slots.items() <= turn.hyps[0].slots.items() for turn in turns)
        print(f"\n{path}: {right / len(turns):.1%} understood, {len(errors)} slot errors in accepted turns")
        print(f"  with the very confusion listed: {sum(one in pairs for one in errors)}")
        print(f"  with it among the first 20: {sum(one in on_the_page for one in errors)}")
        print(f"  with the entry listed: {sum(one[:2] in entries for one in errors)}")
        print(f"  of all values said, listed: {sum(one[:2] in entries for one in values) / len(values):.0%}")
        for one, count in Counter(errors).most_common(5):
            print(f"  {count:3} {one[1]} -> {one[2]}" + "  (listed)" * (one in pairs))


if __name__ == "__main__":
    main(*sys.argv[1:])
