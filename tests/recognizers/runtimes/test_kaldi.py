"""The commands of docs/runtimes.md, run by Kaldi."""

import re
import shutil
from pathlib import Path

import pytest

import fstlm
from tests.recognizers.runtimes.kaldi_model import GRAMMAR, LEXICON, SAID, run

PAGE = Path(__file__).parents[3] / "docs" / "runtimes.md"
DICTIONARY = "".join(f"{word} {phones.partition(' #')[0]}\n" for word, phones in LEXICON.items())


@pytest.fixture
def folder(kaldi_model, tmp_path):
    shutil.copytree(kaldi_model, tmp_path, dirs_exist_ok=True)
    shutil.copy(tmp_path / "lang" / "phones.txt", tmp_path / "exp")
    (tmp_path / "lexicon.txt").write_text(DICTIONARY)
    return tmp_path


def documented(mentioning):
    (block,) = [
        one for one in re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL) if mentioning in one
    ]
    return block


def first_pass(folder, lang="lang"):
    words = symbols(folder / lang / "words.txt")
    paths = (line.split()[1:] for line in (folder / "best.int").read_text().splitlines())
    return [" ".join(words[number] for number in path) for path in paths]


def test_a_grammar_builds_a_graph_that_decodes(folder, program):
    (folder / "g.jsgf").write_text(GRAMMAR)
    run(documented("--words lang/words.txt\ncompile-graph"), folder, program, LM="g.jsgf")
    assert first_pass(folder) == SAID


def test_a_model_decodes_and_a_new_one_rescores_its_lattices(folder, program):
    # Only the model can tell "right" from "write". Neither text has the sentences said, so both back off.
    others = ["go left", "move left six steps", "five steps", "right", "write"]
    for name, word in (("old.arpa", "write"), ("new.arpa", "right")):
        text = [*others, *[f"go {word} five steps", f"move {word}"] * 3]
        fstlm.save(fstlm.train(text, smoothing="witten-bell"), folder / name)
    run(
        documented("--words lang/words.txt\ncompile-graph") + documented("new.arpa"),
        folder,
        program,
        LM="old.arpa",
    )
    assert first_pass(folder) == [text.replace("right", "write") for text in SAID]
    assert [turn.hyps[0].text for turn in fstlm.load(folder / "rescored.jsonl")] == SAID


def symbols(path):
    return {label: symbol for symbol, label in map(str.split, path.read_text().splitlines())}


def with_left_context(folder, program):
    """Parts need a left-biphone tree. This one has the same leaves, and asks nothing of the context."""
    run("copy-tree --binary=false exp/tree tree.txt", folder, program)
    tree = (folder / "tree.txt").read_text().replace("ContextDependency 1 0", "ContextDependency 2 1")
    (folder / "exp" / "tree").write_text(re.sub(r"\b([ST]E) 0 ", r"\1 1 ", tree))


DECODING = """
gmm-latgen-faster --acoustic-scale=0.1 --beam=20 exp/final.mdl {} ark:feats.ark ark:lat
lattice-best-path --acoustic-scale=0.1 ark:lat ark,t:best.int
"""


def test_a_changed_list_rebuilds_one_part_and_moves_no_id(folder, program, write):
    with_left_context(folder, program)
    write("classes/number.txt", "five\n")
    write("classes/side.txt", "left\nright\n")
    text = ["go left five steps", "move right five steps", "go right", "move left"]
    fstlm.save(fstlm.train(text, classes=folder / "classes"), folder / "model.fstlm")
    expanding = documented("make-grammar-fst").replace(
        "make-grammar-fst", "make-grammar-fst --write-as-grammar=false"
    )
    script = documented("kaldi-lang") + expanding + DECODING.format("HCLG.fst")
    run(script, folder, program)
    assert first_pass(folder, "graph")[::2] == SAID[::2]  # the other has "six"
    words, phones = symbols(folder / "graph/words.txt"), symbols(folder / "graph/phones.txt")
    dates = {
        path: path.stat().st_mtime_ns
        for path in sorted([*folder.glob("graph/G.fst*"), *folder.glob("graph/parts/*")])
    }

    write("classes/number.txt", "five\nsix\nwrite\n")  # a new word, and a new homophone
    run(script, folder, program)
    assert [path.name for path, date in dates.items() if path.stat().st_mtime_ns != date] == [
        "number.fst",
        "number.fst.hclg",
    ]
    assert words.items() < symbols(folder / "graph/words.txt").items()
    assert phones.items() <= symbols(folder / "graph/phones.txt").items()
    assert first_pass(folder, "graph") == SAID
    run(documented("make-grammar-fst"), folder, program)


def test_written_classes_are_parts_where_the_table_has_kaldi_s_marks(write, tmp_path, library):
    table = ["<eps>", "call", "ann", "#0", "#nonterm_begin", "#nonterm_end", "#nonterm:name"]
    words = write("words.txt", "".join(f"{word} {label}\n" for label, word in enumerate(table)))
    model = fstlm.train(["call ann"], classes={"name": ["ann"]})
    fstlm.save(model, tmp_path / "G.fst", words=words, write_classes=f"{tmp_path}/parts/")
    part = library("pynini").Fst.read(str(tmp_path / "parts" / "name.fst"))
    assert (part.paths().ilabels(), part.paths().olabels()) == ([4, 2, 5], [0, 2, 0])
    assert fstlm.load(tmp_path / "parts" / "name.fst", words=words).vocabulary.words[3:] == ["ann"]


def test_a_grammar_s_lang_decodes(folder, program, write):
    write("g.jsgf", GRAMMAR)
    script = """
    fstlm compile g.jsgf --to kaldi-lang --acoustic-model exp --dictionary lexicon.txt -o own
    compile-graph --read-disambig-syms=own/phones/disambig.int \
        exp/tree exp/final.mdl own/L_disambig.fst own/G.fst HCLG.fst
    """
    run(script + DECODING.format("HCLG.fst"), folder, program)
    assert first_pass(folder, "own") == SAID


def test_phones_take_the_model_s_positions_and_words_stay_text(write, tmp_path, library):
    phones = ["<eps>", "sil", *(f"{phone}_{place}" for phone in ("ah", "b") for place in "BEIS")]
    write("exp/phones.txt", "".join(f"{phone} {label}\n" for label, phone in enumerate(phones)))
    sounds = {"a": ["AH0"], "#1": ["B AH1 B"], "#nonterm:x": ["AH B"], "<UNK>": ["B"]}
    options = {"acoustic_model": tmp_path / "exp", "pronunciations": sounds}
    fstlm.save(["a #1 #nonterm:x"], lang := tmp_path / "lang", "kaldi-lang", **options)
    pynini = library("pynini")
    graph = pynini.compose(*(pynini.Fst.read(str(lang / name)) for name in ("L_disambig.fst", "G.fst")))
    path = pynini.shortestpath(graph).paths()
    said = [symbols(lang / "phones.txt")[str(label)] for label in path.ilabels() if label > 1]
    assert said == ["ah_S", "b_B", "ah_I", "b_E", "ah_B", "b_E"]
    assert [symbols(lang / "words.txt")[str(label)] for label in path.olabels() if label] == [
        "a",
        "\\#1",
        "\\#nonterm:x",
    ]
    with pytest.raises(fstlm.FstlmError, match="lacks the phones K_S, as in a"):
        fstlm.save(["a"], lang, "kaldi-lang", **options | {"pronunciations": {"a": ["K"]}})


def test_a_lexicon_has_every_word_and_says_which_are_guessed(cli, write, library):
    library("pocketsphinx")
    result = cli("compile", write("p.txt", "go to snuggery\n"), "--to", "kaldi-lexicon")
    entries = [line.split(" ", 1) for line in result.stdout.splitlines()]
    assert ["go", "G OW"] in entries
    assert dict(entries)["snuggery"].startswith("S N AH G")
    assert "guessed pronunciation" in result.stderr and "snuggery" in result.stderr
