"""The folder that pyctcdecode's `BeamSearchDecoderCTC.load_from_dir` and `Wav2Vec2ProcessorWithLM` open.

pyctcdecode has no lexicon: it looks up the letters that it has read. So the model's words must be spelled as
the acoustic model writes them, and in any other case it silently does worse than with no model at all.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fstlm.base.errors import FstlmError, Place
from fstlm.lexicon.hub import SETTINGS_FILES
from fstlm.lexicon.spelling import Lexicon
from fstlm.lexicon.token_set import WORD_START, Tokens
from fstlm.modeling.sources import TrainingSource
from fstlm.ngram.protocol import LanguageModel
from fstlm.recognizers.runtimes import word_models
from fstlm.text import files
from fstlm.text.files import FilePath

_MODEL_FILES = ("attrs.json", "unigrams.txt", "model.arpa")
_UNKNOWN_LABEL = "\N{DOUBLE QUESTION MARK}"


@dataclass(frozen=True)
class PyctcdecodeSettings:
    """pyctcdecode's own defaults. On the development coffee orders, no others gained over one recording."""

    alpha: float = 0.5
    beta: float = 1.5
    unk_score_offset: float = -10.0


SETTINGS = PyctcdecodeSettings()


def write(
    source: TrainingSource | LanguageModel,
    lexicon: Lexicon,
    folder: FilePath,
    lm_weight: float | None = None,
    word_bonus: float | None = None,
) -> None:
    """Write `alphabet.json` and `language_model/`. `lm_weight` and `word_bonus` are its alpha and beta."""
    tokens, inner = lexicon.tokens, Path(folder, "language_model")
    alphabet = {"labels": _labels(tokens), "is_bpe": tokens.kind != "letters"}
    _require_no_other_model(inner)
    model, unspellable = word_models.over_spoken_words(source, lexicon)
    attributes = {
        "alpha": float(SETTINGS.alpha if lm_weight is None else lm_weight),
        "beta": float(SETTINGS.beta if word_bonus is None else word_bonus),
        "unk_score_offset": SETTINGS.unk_score_offset,
        "score_boundary": True,
    }
    spelled = np.flatnonzero(unspellable.ids(model.vocabulary, missing=-1) < 0)
    word_models.write_for_kenlm(model, inner / "model.arpa")
    files.write(inner / "unigrams.txt", [model.vocabulary.strings.followed_by("\n").join(spelled)])
    files.write(inner / "attrs.json", [json.dumps(attributes), "\n"])
    files.write(Path(folder, "alphabet.json"), [json.dumps(alphabet), "\n"])
    _copy_processor(tokens, Path(folder))


def _labels(tokens: Tokens) -> list[str]:
    """As pyctcdecode has them once it has normalized an alphabet, which it does not do when it loads one."""
    blank = tokens.require_blank()
    if tokens.kind == "bytes" or not tokens.has_boundary:
        cause = "pyctcdecode takes letters with a token between words, or word pieces, and these are neither"
        raise FstlmError(cause, Place(tokens.name))
    unknown = _UNKNOWN_LABEL if tokens.kind == "letters" else f"{WORD_START}{_UNKNOWN_LABEL}{WORD_START}"
    labels = []
    for token, (symbol, written) in enumerate(zip(tokens.symbols, tokens.written)):
        if token in (blank, tokens.delimiter):
            labels.append("" if token == blank else " ")
        elif symbol.lower() in ("<unk>", "[unk]"):
            labels.append(unknown)
        elif tokens.kind == "wordpiece" and written:
            labels.append(written.decode().replace(" ", WORD_START))
        else:
            labels.append(tokens.names[token])
    return labels


def _require_no_other_model(folder: Path) -> None:
    names = os.listdir(folder) if folder.is_dir() else []
    if others := [name for name in names if name not in _MODEL_FILES and not name.startswith((".", "__"))]:
        cause = f"holds {others[0]}, and pyctcdecode opens no folder with a second model or any other file"
        raise FstlmError(cause, Place(str(folder)), "move it away, or write to a new folder")


def _copy_processor(tokens: Tokens, folder: Path) -> None:
    """`Wav2Vec2ProcessorWithLM` also wants the model's own settings. A folder that has some is left alone."""
    if tokens.folder is None or not files.is_file(tokens.folder / "preprocessor_config.json"):
        return
    names = [name for name in ("vocab.json", *SETTINGS_FILES) if files.is_file(tokens.folder / name)]
    if "vocab.json" in names and not any((folder / name).exists() for name in names):
        for name in names:
            files.write(folder / name, [files.read_bytes(tokens.folder / name)])
