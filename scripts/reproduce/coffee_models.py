"""Acoustic models whose outputs are kept in a folder, and their transcripts without any grammar."""

import hashlib
from contextlib import ExitStack
from functools import cache
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file

from fstlm.lexicon.tokens import read_tokens
from fstlm.recognizers.neural.ctc import CtcModel
from fstlm.recognizers.neural.loading import kind_of
from fstlm.recognizers.neural.whisper import WhisperModel


def caching(folder: Path) -> ExitStack:
    """While this is open, Whisper's encoder and a CTC model run only once on any signal."""
    encode, log_probs = WhisperModel.encode, CtcModel.log_probs

    def kept(name: str, signal: np.ndarray, compute) -> torch.Tensor:
        path = folder / Path(name).name / f"{hashlib.sha1(signal.tobytes()).hexdigest()}.safetensors"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            save_file({"encoded": compute().contiguous()}, path)
        return load_file(path)["encoded"]

    def kept_encode(model, signal):
        encoded = kept(model.name, signal, lambda: encode(model, signal))
        return encoded.to(model._module.device, model._module.dtype)

    def kept_log_probs(model, signals, total=None):
        for signal in signals:
            yield kept(
                model.name, signal, lambda one=signal: torch.tensor(next(log_probs(model, [one])))
            ).numpy()

    stack = ExitStack()
    stack.enter_context(patch.object(WhisperModel, "encode", kept_encode))
    stack.enter_context(patch.object(CtcModel, "log_probs", kept_log_probs))
    return stack


def free_transcripts(name: str, signals: list[np.ndarray]) -> list[str]:
    """Greedy: a CTC model's best token in each frame, or transformers' own `generate` for Whisper."""
    model, tokens = _loaded(name)
    if isinstance(model, CtcModel):
        rows = [[token for token, _ in groupby(one.argmax(axis=1))] for one in model.log_probs(signals)]
    else:
        start = ("<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>")
        rows = []
        for first in range(0, len(signals), 8):
            encoded = torch.stack([model.encode(signal) for signal in signals[first : first + 8]])
            rows += transformers.GenerationMixin.generate(
                model._module,
                encoder_outputs=transformers.modeling_outputs.BaseModelOutput(encoded),
                decoder_input_ids=torch.tensor([list(map(tokens.symbols.index, start))] * len(encoded)),
                max_length=44,
            ).tolist()
    return [b"".join(tokens.written[one] or b"" for one in row).decode(errors="replace") for row in rows]


@cache
def _loaded(name: str):
    return (CtcModel if kind_of(name) == "ctc" else WhisperModel)(name), read_tokens(name)
