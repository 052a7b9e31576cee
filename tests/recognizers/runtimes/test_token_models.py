import math

import pynini
import pytest

import fstlm
from fstlm.lexicon.spelling import Lexicon
from fstlm.lexicon.tokens import read_tokens
from tests.lexicon import tokenizers_made as made
from tests.recognizers.runtimes.transducer import recognize

TRIED = ["turn on the jazz now", "quiz the vixen", "the"]


def cut(tokens, text):
    return Lexicon(tokens).token_ids([text])[0]


def log10_prob(model, tokens, text):
    return model.log10_prob(" ".join(tokens.names[token] for token in cut(tokens, text)))


@pytest.fixture
def pieces(library, tmp_path):
    return read_tokens(made.sentencepiece(library, tmp_path, size=90))


@pytest.mark.parametrize("size", [None, 300])
def test_kenlm_scores_nemos_spelling_as_we_score_the_tokens(library, pieces, tmp_path, size):
    model = fstlm.train(made.SENTENCES, tokens=pieces, order=5)
    model = fstlm.prune(model, size=size) if size else model
    fstlm.save(model, path := tmp_path / "lm.arpa", "nemo", tokens=pieces)
    theirs = library("kenlm").Model(str(path))
    for text in TRIED:
        spelled = " ".join(chr(token + 100) for token in cut(pieces, text))
        assert theirs.score(spelled) == pytest.approx(log10_prob(model, pieces, text), abs=1e-3)


def test_nemo_gets_every_suffix_and_no_unknown_in_context(pieces, tmp_path):
    everything = " ".join(piece.decode() for piece in pieces.pieces if piece)
    model = fstlm.train([*made.SENTENCES, "turn да on", everything], tokens=pieces, order=4)
    fstlm.save(fstlm.prune(model, size=400), path := tmp_path / "lm.arpa", "nemo", tokens=pieces)
    lines = path.read_bytes().decode().split("\n")
    ngrams = {tuple(line.split("\t")[1].split(" ")) for line in lines if "\t" in line}
    assert lines[0] == "\\data\\"
    assert all(ngram[1:] in ngrams and "<unk>" not in ngram for ngram in ngrams if len(ngram) > 1)
    assert {("\x85",), ("\xa0",)} <= ngrams  # ids 33 and 60, which Python takes for white space


def test_nemo_itself_loads_the_model(cli, pieces, write, tmp_path):
    nemo = pytest.importorskip("nemo.collections.asr.parts.submodules.ngram_lm")
    torch = pytest.importorskip("torch")
    text, path = write("text.txt", "\n".join(made.SENTENCES)), tmp_path / "lm.arpa"
    cli("train", text, "--tokens", tmp_path / "bpe.model", "--order", 5, "--to", "nemo", "-o", path)
    theirs = nemo.NGramGPULanguageModel.from_file(
        path, len(pieces) - 1, normalize_unk=False, use_triton=False
    )
    model = fstlm.train(text, tokens=pieces, order=5)
    for sentence in TRIED:
        score = theirs(torch.tensor([cut(pieces, sentence)]), bos=True, eos=True).sum().item()
        assert score / math.log(10) == pytest.approx(log10_prob(model, pieces, sentence), abs=1e-3)


def test_lodr_starts_at_zero_and_has_the_models_costs(library, tmp_path):
    tokens = read_tokens(made.icefall(library, tmp_path))
    model = fstlm.train(made.SENTENCES, tokens=tokens, order=3)
    fstlm.save(model, tmp_path / "lodr.fst", "lodr", tokens=tokens)
    fst = pynini.Fst.read(str(tmp_path / "lodr.fst"))
    arcs = [{arc.ilabel: arc for arc in fst.arcs(state)} for state in fst.states()]
    assert fst.start() == 0 and all(list(one) == sorted(one) for one in arcs)
    assert {arc.ilabel for one in arcs for arc in one.values() if not arc.olabel} == {len(tokens)}
    assert set(range(1, len(tokens))) in [set(one) for one in arcs]
    for text in ("turn on the jazz now", "the lamp", "now the"):
        state, cost = 0, 0.0
        for token in cut(tokens, text):
            while (arc := arcs[state].get(token) or arcs[state][len(tokens)]).ilabel != token:
                state, cost = arc.nextstate, cost + float(arc.weight)
            state, cost = arc.nextstate, cost + float(arc.weight)
        cost += float(fst.final(state))
        assert -cost / math.log(10) == pytest.approx(log10_prob(model, tokens, text), abs=1e-3)


def test_sherpa_onnx_subtracts_the_lodr_model(library, cli, write, tmp_path):
    tokens = read_tokens(path := made.icefall(library, tmp_path))
    path.write_text("".join(f"{name} {token}\n" for token, name in enumerate(tokens.names)))
    (the,), (on,) = cut(tokens, "the"), cut(tokens, "on")
    for common, rare in (("the", "on"), ("on", "the")):
        text = write("text.txt", f"{common}\n" * 50 + f"{rare}\n")
        cli("train", text, "--tokens", path, "--order", 2, "--to", "lodr", "-o", tmp_path / "lodr.fst")
        frames = [{the: 0.1 * (common == "the"), on: 0.1 * (common == "on")}, {0: 0}]
        lodr = {"lodr_fst": str(tmp_path / "lodr.fst"), "lodr_scale": -0.3, "lm_scale": 1.0}
        assert recognize(library, tmp_path, frames, len(tokens)) == common.upper()
        assert recognize(library, tmp_path, frames, len(tokens), **lodr) == rare.upper()


@pytest.mark.parametrize("runtime", ["nemo", "lodr"])
def test_a_grammar_is_trained_and_a_model_of_words_is_refused(pieces, tmp_path, runtime):
    fstlm.save(fstlm.compile(made.SENTENCES), tmp_path / "out", runtime, tokens=pieces)
    assert (tmp_path / "out").stat().st_size > 1000
    with pytest.raises(fstlm.FstlmError, match="no model over the tokens"):
        fstlm.save(fstlm.train(made.SENTENCES), tmp_path / "out", runtime, tokens=pieces)
