"""Inputs that several areas share. Each is made once and kept in the work folder."""

import json
from collections.abc import Callable, Iterable
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

from scripts.benchmarks.measuring import package_folder, shell

DSTC2, SWITCHBOARD = Path("../data/dstc2"), Path("../data/swda")
TOURIST = Path("../grammars/tourist/tourist.ebnf")
KENLM, OPENGRM, KALDI, IRSTLM = (f"../peers/{name}/bin" for name in ("kenlm", "ngram", "kaldi", "irstlm"))
ALL_NOVELS = 35_400_000
# Words of the novels whose trigram models have about 40 thousand, 400 thousand and 4 million n-grams.
MODEL_SIZES = 25_000, 340_000, 5_000_000


def made(name: str, write: Callable[[Path], object]) -> Path:
    """The input file or folder of that name. A .fstlm file is made again when fstlm's code has changed."""
    path = Path("../inputs", name)
    if not path.exists() or (path.suffix == ".fstlm" and path.stat().st_mtime < _last_change()):
        write(partial := Path(f"partial-{name}"))
        partial.replace(path)
    return path


def cached(name: str, make: str | Callable[[], Iterable[str]]) -> Path:
    """An input that is made from its lines, or by a command that writes $out."""
    if isinstance(make, str):
        return made(name, lambda path: shell(f"out={path}\n{make}"))
    return made(name, lambda path: path.write_text("".join(f"{line}\n" for line in make()), encoding="utf-8"))


def _last_change() -> float:
    return max(path.stat().st_mtime for path in package_folder("fstlm").rglob("*.py"))


def amount(count: float) -> str:
    """35,400,000 is 35M."""
    count = float(f"{count:.2g}")
    return f"{count / 1e6:g}M" if count >= 1e6 else f"{count / 1e3:g}k" if count >= 1e4 else f"{count:,.0f}"


def lines(path: Path | str) -> list[str]:
    return Path(path).read_text(encoding="utf-8").splitlines()


def records(path: Path | str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in lines(path)]


def first_words(source: Path, words: int) -> Path:
    """The first whole lines of a text."""
    take = f"awk '{{ print; if ((n += NF) >= {words}) exit }}' {source} > $out"
    return cached(f"{source.stem}-{words}.txt", take)


def novels(words: int = ALL_NOVELS) -> Path:
    whole = cached("novels.txt", "xz -dc ../data/novels/novels.txt.xz > $out")
    return whole if words == ALL_NOVELS else first_words(whole, words)


def held_out(words: int) -> Path:
    """Text from the later novels, which none of MODEL_SIZES has seen."""
    return first_words(cached("later.txt", f"tail -n +1000000 {novels()} > $out"), words)


def arpa(text: Path) -> Path:
    name = f"{text.parent.name}-{text.stem}".removeprefix("inputs-")
    return cached(f"{name}.arpa", f"fstlm train {text} -o $out")


def binary(model: Path) -> Path:
    return cached(f"{model.stem}.fstlm", f"fstlm compile {model} -o $out")


def probing(model: Path) -> Path:
    """The faster of KenLM's two binary forms."""
    return cached(f"{model.stem}.probing", f"{KENLM}/build_binary probing {model} $out")


def sampled(grammar: Path, sentences: int) -> Path:
    return cached(f"{grammar.stem}-sampled-{sentences}.txt", f"fstlm sample {grammar} -n {sentences} -o $out")


def turns(split: str, count: int) -> Path:
    """DSTC2's turns, repeated under new ids if there are too few."""

    def numbered() -> Iterable[str]:
        for number, turn in enumerate(islice(cycle(records(DSTC2 / f"{split}.jsonl")), count)):
            yield json.dumps(turn | {"id": f"turn_{number}"})

    return cached(f"dstc2-{split}-{count}.jsonl", numbered)


def invented_words(count: int) -> list[str]:
    """Different words of four syllables, in no alphabetical order."""
    syllables = ["".join(pair) for pair in product("bdfgklmnprstv", "aeiou")]
    return ["".join(reversed(word)) for word in islice(product(syllables, repeat=4), count)]


def names(count: int) -> list[str]:
    """Different names of two words: a thousand first names, and ten people to a surname."""
    words = invented_words(1000 + count // 10 + 1)
    return [f"{words[number * 7 % 997]} {words[1000 + number // 10]}" for number in range(count)]
