"""Whisper held to a grammar, beside transformers' own beam search of the same width."""

import json
import re
from pathlib import Path

from scripts.benchmarks import answers
from scripts.benchmarks.inputs import cached
from scripts.benchmarks.job import Case, Job, Peer, Target, usual
from scripts.benchmarks.measuring import python

MODEL, WIDTH = "openai/whisper-base", 8
GRAMMAR = """#JSGF V1.0;
grammar cafe;
public <order> = (can i have | i want) a [small | large] (coffee | latte) [with (milk | sugar | cream)];"""


def decode(count: int) -> Case:
    """Both sides run in bfloat16 where we do, and in batches of eight."""
    grammar = cached("cafe.jsgf", GRAMMAR.splitlines)
    said = [
        f"{opening} a {size} coffee with {extra}"
        for opening in ("can i have", "i want")
        for size in ("small", "large")
        for extra in ("milk", "sugar")
    ] * (count // 8)
    paths = [
        str(cached(f"{one.replace(' ', '-')}.wav", f"flite -voice rms -t '{one}' -o $out")) for one in said
    ]
    turns = cached(
        f"cafe-{count}.jsonl", lambda: (json.dumps({"audio": str(Path(one).resolve())}) for one in paths)
    )
    generate = f"""
        import soundfile, torch
        dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        model = transformers.WhisperForConditionalGeneration.from_pretrained("{MODEL}", dtype=dtype)
        processor, paths = transformers.AutoProcessor.from_pretrained("{MODEL}"), {paths}
        for first in range(0, len(paths), 8):
            signals = [soundfile.read(path)[0] for path in paths[first : first + 8]]
            features = processor(signals, sampling_rate=16000, return_tensors="pt").input_features.to(dtype)
            ids = model.generate(features, language="en", num_beams={WIDTH})
            print(*processor.batch_decode(ids, skip_special_tokens=True), sep="\\n")
    """

    def written() -> list[str]:
        return [" ".join(re.findall("[a-z]+", line.lower())) for line in answers.printed().splitlines()]

    return Case(
        f"{count} recordings, beam {WIDTH}",
        f"fstlm decode {turns} --lm {grammar} --acoustic-model {MODEL} --beam {WIDTH} -o out.jsonl",
        answer=lambda: answers.best_texts("out.jsonl"),
        expected=lambda: said,
        peers=[Peer("transformers generate", lambda: python(generate, "transformers"), written)],
    )


JOBS = [Job("decode-whisper", decode, usual(16), {"usual": Target(ratio=1)}, with_python=False)]
