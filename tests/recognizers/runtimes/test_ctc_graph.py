import itertools
import json
import math
import random
import re

import numpy as np
import pynini
import pytest

import fstlm
from fstlm.base import limits
from fstlm.recognizers.runtimes import ctc_graph

LETTERS = ["<pad>", "<unk>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'"]
PIECES = ["<blk>", "▁", "▁a", "▁A", "▁ab", "▁b", "a", "b", "bb", "."]
GRAMMAR = "#JSGF V1.0; grammar g; public <s> = (/3/ call | /1/ tell) (Anna | ann | 21) [now];"


def table(path):
    return {int(number): word for word, number in map(str.split, path.read_text().splitlines())}


@pytest.fixture
def build(tmp_path, write):
    def graph(source, symbols=LETTERS, **options):
        tokens = write("model/tokens.txt", "".join(f"{one} {number}\n" for number, one in enumerate(symbols)))
        source = write("g.jsgf", source) if isinstance(source, str) else source
        options = {"lm_weight": 1, "word_bonus": 0} | options
        fstlm.save(source, tmp_path / "out" / "HLG.fst", tokens=tokens, **options)
        return tmp_path / "out" / "HLG.fst"

    return graph


def best(graph, frames, symbols=LETTERS):
    """The words and cost of the best path for one token a frame, or None. `_` is blank."""
    path = pynini.Fst()
    path.set_start(path.add_state())
    for frame in frames:
        label = (
            1 + symbols.index(frame)
            if frame != "_"
            else 1 + symbols.index({*symbols}.intersection(["<pad>", "<blk>"]).pop())
        )
        path.add_arc(path.num_states() - 1, pynini.Arc(label, label, 0, path.add_state()))
    path.set_final(path.num_states() - 1)
    found = pynini.shortestpath(pynini.compose(path, pynini.Fst.read(str(graph)).arcsort()))
    if not found.num_states():
        return None
    words, paths = table(graph.with_name("words.txt")), found.paths()
    return " ".join(words[label] for label in paths.olabels() if label), pytest.approx(
        float(paths.weight()), abs=1e-4
    )


def scores(frames, symbols=LETTERS):
    logits = np.full((len(frames), len(symbols)), -6, np.float32)
    logits[np.arange(len(frames)), [0 if one == "_" else symbols.index(one) for one in frames]] = 0
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def test_letters_follow_the_rules_of_ctc(build):
    graph = build(GRAMMAR)
    cost = -math.log(3 / 4 / 3 / 2)
    for frames in ("CAL_L|AN_NA", "_CCAAL_LL_||_AN_NA_|_", "|_|CAL_L|_|AN_NA|_|"):
        assert best(graph, frames) == ("call Anna", cost)
    assert best(graph, "TEL_L|TWENTY|ONE|NOW") == ("tell 21 now", -math.log(1 / 4 / 3 / 2))
    for frames in ("CALL|AN_NA", "CAL_LAN_NA", "CAL_L|", "CAL_L|AN_N_A_A"):
        assert best(graph, frames) is None


def test_the_weights_are_in_the_graph(build):
    assert best(build(GRAMMAR, lm_weight=0.5, word_bonus=2), "CAL_L|AN_N") == (
        "call ann",
        math.log(8) / 2 - 4,
    )


def test_pieces_in_either_case_with_punctuation_and_the_blank_last(build):
    symbols = [*PIECES[1:], "<blk>"]
    graph = build("#JSGF V1.0; grammar g; public <s> = (a | ab | abb | abbb) b;", symbols)
    assert best(graph, ["▁A", "▁A", ".", "_", "▁b", "."], symbols) == ("a b", math.log(4))
    assert best(graph, ["▁ab", "b", "b", "▁b"], symbols)[0] == "abb b"
    assert best(graph, ["▁ab", "bb", "▁b"], symbols)[0] == "abbb b"
    assert best(graph, ["▁b"], symbols) is None


@pytest.mark.parametrize("seed", range(4))
def test_a_model_s_sentences_cost_what_they_do_in_its_g_fst(build, seed):
    rng = random.Random(seed)
    words = ["".join(letters) for size in (1, 2, 3) for letters in itertools.product("ae", repeat=size)]
    model = fstlm.train([" ".join(rng.choices(words, k=rng.randint(1, 4))) for _ in range(40)])
    graph, g = build(model), model.to_fst()
    for _ in range(15):
        sentence = " ".join(rng.choices(model.vocabulary.words[3:], k=rng.randint(0, 4)))
        paths = pynini.compose(pynini.accep(sentence, token_type=g.input_symbols()), g)
        cost = float(pynini.shortestdistance(paths, reverse=True)[paths.start()])
        frames = "_".join(sentence.upper().replace(" ", "|")) + rng.choice(["", "|", "_"])
        assert best(graph, frames) == (sentence, cost)


def test_words_stay_text_and_those_without_a_spelling_are_named(cli, write, tmp_path):
    tokens = write("vocab.json", json.dumps({one: number for number, one in enumerate(LETTERS)}))
    phrases = write("p.txt", 'say "hi"\nsay #0\nsay a\\b\nsay 你好\n')
    assert "你好" in cli("compile", phrases, "--tokens", tokens, "-o", tmp_path / "HLG.fst").stderr
    assert best(tmp_path / "HLG.fst", "SAY|HI")[0] == 'say "hi"'
    assert {"a\\b", "\\#0", "#0"} <= set(table(tmp_path / "words.txt").values())
    assert list(table(tmp_path / "tokens.txt").values()) == LETTERS


def test_another_table_of_tokens_is_left_alone(build, write):
    theirs = write("out/tokens.txt", "x 0\n")
    graph = build(GRAMMAR)
    assert theirs.read_text() == "x 0\n"
    assert list(table(graph.with_name("HLG.tokens.txt")).values()) == LETTERS


@pytest.mark.parametrize("symbols", [LETTERS, PIECES])
def test_the_size_is_foreseen_and_pruning_as_advised_fits(build, symbols, monkeypatch):
    rng = random.Random(0)
    words = ["".join(rng.choices("ab", k=rng.randint(2, 7))) for _ in range(60)]
    model = fstlm.train([" ".join(rng.choices(words, k=6)) for _ in range(500)])
    graph = build(model, symbols)
    before, fst = graph.read_bytes(), pynini.Fst.read(str(graph))
    arcs = sum(map(fst.num_arcs, fst.states()))
    monkeypatch.setattr(limits, "ARCS", arcs * 2 // 3)
    with pytest.raises(fstlm.FstlmError, match="prune --size") as refusal:
        build(model, symbols)
    assert graph.read_bytes() == before
    foreseen, size = re.search(r"about ([\d,]+) arcs.*--size (\d+)", str(refusal.value)).groups()
    assert int(foreseen.replace(",", "")) == pytest.approx(arcs, rel=0.15)
    assert len(build(fstlm.prune(model, size=int(size)), symbols).read_bytes()) < len(before)


def test_options_that_do_not_fit_are_refused(cli, write, tmp_path):
    grammar, tokens = write("g.jsgf", GRAMMAR), write("tokens.txt", "<blk> 0\na 1\n")
    assert "needs --tokens" in cli("compile", grammar, "--to", "hlg", "-o", tmp_path / "x", status=1).stderr
    assert "several files" in cli("compile", grammar, "--to", "hlg", "--tokens", tokens, status=1).stderr
    assert (
        "no use for --tokens" in cli("compile", grammar, "--to", "fsg", "--tokens", tokens, status=1).stderr
    )
    assert "did you mean vosk" in cli("compile", grammar, "--to", "vosq", status=1).stderr
    with pytest.raises(fstlm.FstlmError, match="weight"):
        ctc_graph.GraphSettings(math.nan, 0)


@pytest.mark.parametrize("trained", [False, True])
def test_kaldi_decoder_corrects_the_spelling(build, write, library, trained):
    kaldifst, kaldi_decoder = library("kaldifst"), library("kaldi_decoder")
    graph = build(fstlm.train(write("g.jsgf", GRAMMAR)) if trained else GRAMMAR)
    fst = kaldifst.StdVectorFst.read(str(graph))
    decoder = kaldi_decoder.FasterDecoder(fst, kaldi_decoder.FasterDecoderOptions(beam=30))
    decoder.decode(kaldi_decoder.DecodableCtc(scores("_KAL_L|_AN_NAA|NAW|_")))
    assert decoder.reached_final()
    labels = kaldifst.get_linear_symbol_sequence(decoder.get_best_path()[1])[2]
    assert [table(graph.with_name("words.txt"))[label] for label in labels] == ["call", "Anna", "now"]


def constant_model(onnx, log_probs, path):
    """A CTC model in icefall's Zipformer layout that gives these scores whatever it hears."""
    helper, types = onnx.helper, onnx.TensorProto
    values = {"log_probs": log_probs[None], "log_probs_len": np.array([len(log_probs)], np.int64)}
    graph = helper.make_graph(
        [
            helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(value))
            for name, value in values.items()
        ],
        "constant",
        [
            helper.make_tensor_value_info("x", types.FLOAT, ["N", "T", 80]),
            helper.make_tensor_value_info("x_lens", types.INT64, ["N"]),
        ],
        [
            helper.make_tensor_value_info("log_probs", types.FLOAT, [1, *log_probs.shape]),
            helper.make_tensor_value_info("log_probs_len", types.INT64, [1]),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"model_type": "zipformer2_ctc"})
    onnx.save(model, path)
    return str(path)


def test_sherpa_onnx_gets_every_word_and_each_token_once(build, library, tmp_path):
    sherpa_onnx, onnx = library("sherpa_onnx"), library("onnx")
    # "a" starts "aa", and the sentence backs off after each word.
    graph = build(fstlm.train(["a", "aa", "b", "ab"], order=2, smoothing="witten-bell"), PIECES)
    frames = ["▁a", "▁a", "▁a", "▁b", "▁b", "_", "▁a", "a", "a", "bb", "_"]
    config = sherpa_onnx.OfflineRecognizerConfig(
        model_config=sherpa_onnx.OfflineModelConfig(
            zipformer_ctc=sherpa_onnx.OfflineZipformerCtcModelConfig(
                constant_model(onnx, scores(frames, PIECES), tmp_path / "m.onnx")
            ),
            tokens=str(graph.with_name("tokens.txt")),
        ),
        ctc_fst_decoder_config=sherpa_onnx.OfflineCtcFstDecoderConfig(str(graph)),
    )
    recognizer = sherpa_onnx.offline_recognizer._Recognizer(config)
    stream = recognizer.create_stream()
    stream.accept_waveform(16000, np.zeros(8000, np.float32))
    recognizer.decode_stream(stream)
    assert [table(graph.with_name("words.txt"))[label] for label in stream.result.words] == ["a", "b", "aa"]
    assert stream.result.text.split() == ["a", "b", "aa"]
