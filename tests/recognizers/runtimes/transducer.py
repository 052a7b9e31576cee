"""A tiny transducer for sherpa-onnx, whose scores in each frame are given, whatever the audio."""

import numpy as np


def _save(onnx, path, signature, body, constants=None, **metadata):
    header = '<ir_version: 8, opset_import: ["": 13]>'
    model = onnx.parser.parse_model(f"{header} graph {signature} {{ {body} }}")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(value, name) for name, value in (constants or {}).items()
    )
    onnx.helper.set_model_props(model, {name: str(value) for name, value in metadata.items()})
    onnx.save(model, path)
    return str(path)


def recognize(library, folder, frames, width, **options):
    """The text that sherpa-onnx's beam search finds. Each frame maps a few tokens to their logits."""
    onnx, sherpa = library("onnx"), library("sherpa_onnx")
    scores = np.full((1, len(frames), width), -30, np.float32)
    for row, frame in zip(scores[0], frames):
        row[list(frame)] = list(frame.values())
    encoder = _save(
        onnx,
        folder / "encoder.onnx",
        f"(float[N,T,80] x, int64[N] x_lens) => (float[1,{len(frames)},{width}] y, int64[1] y_lens)",
        "y = Identity(scores) y_lens = Identity(count)",
        {"scores": scores, "count": np.array([len(frames)])},
    )
    decoder = _save(
        onnx,
        folder / "decoder.onnx",
        f"(int64[N,2] y) => (float[N,{width}] out)",
        "real = Cast<to=1>(y) out = MatMul(real, zeros)",
        {"zeros": np.zeros((2, width), np.float32)},
        vocab_size=width,
        context_size=2,
    )
    signature = f"(float[N,{width}] a, float[N,{width}] b) => (float[N,{width}] logit)"
    joiner = _save(onnx, folder / "joiner.onnx", signature, "logit = Add(a, b)")
    if "lodr_fst" in options:  # LODR corrects a neural model, so here is one that prefers nothing
        body = "real = Cast<to=1>(x_lens) nll = Sub(real, real)"
        options["lm"] = _save(
            onnx, folder / "lm.onnx", "(int64[N,L] x, int64[N] x_lens) => (float[N] nll)", body
        )
    recognizer = sherpa.OfflineRecognizer.from_transducer(
        encoder,
        decoder,
        joiner,
        str(folder / "tokens.txt"),
        decoding_method="modified_beam_search",
        **options,
    )
    stream = recognizer.create_stream()
    stream.accept_waveform(16000, np.zeros(16000, np.float32))
    recognizer.decode_stream(stream)
    return stream.result.text.strip()
