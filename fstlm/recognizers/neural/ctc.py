"""A CTC model's log probabilities, frame by frame."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.recognizers.neural import loading

if TYPE_CHECKING:
    import torch

_SORTED_TOGETHER = 32  # recordings
_GPU_BATCH_SECONDS = 240  # with padding
_SHORTEST_SECONDS = 0.1  # the first convolutions need some samples
# Attention is quadratic in the length, so a long recording is heard in windows that overlap.
_WINDOW_SECONDS = 40
_CONTEXT_SECONDS = 4


class CtcModel:
    """A CTC model of transformers, such as wav2vec2 or Parakeet.

    Attributes:
        name: Its folder or hub name.
        rate: The sample rate that it takes.
        batch_seconds: The most audio in a batch. One recording already keeps a processor busy, so there
            it is 0, and a result does not depend on the other recordings even in its rounding.
    """

    def __init__(self, name: str, dtype: "torch.dtype | None" = None) -> None:
        self.name = name
        self._module, self._extractor = loading.load(name, "ctc", dtype)
        self.rate: int = self._extractor.sampling_rate
        module = self._module
        self.batch_seconds = 0 if module.device.type == "cpu" else _GPU_BATCH_SECONDS
        self._frames_of = getattr(module, "_get_subsampling_output_length", None) or getattr(
            module, "_get_feat_extract_output_lengths", None
        )
        # Group normalization and adapters look past a mask, so padding would change their results.
        self._can_pad = bool(
            self._frames_of
            and self._extractor.return_attention_mask
            and getattr(module.config, "feat_extract_norm", None) != "group"
            and not getattr(module.config, "add_adapter", False)
            and module.config.model_type in ("wav2vec2", "hubert", "wavlm", "parakeet_ctc")
        )

    @cached_property
    def seconds_per_frame(self) -> float:
        """Measured on silence, since each family of models states it differently."""
        step = 0.96  # a whole number of frames of 10, 20, 30, 40, 60 or 80 ms
        short, long = (self._run([np.zeros(round(n * step * self.rate), np.float32)])[0] for n in (1, 2))
        return step / (len(long) - len(short))

    def log_probs(self, signals: Iterable[Array], total: int | None = None) -> Iterator[Array]:
        """For each mono float signal at `rate`, in order, its frames x tokens natural logs in float32.

        Signals are read a few at a time. Batching changes a result only by rounding. `total` is the
        number of signals, for the progress bar.
        """
        signals = iter(signals)
        with progress.task(f"Listening with {self.name}", total) as advance:
            while group := list(islice(signals, _SORTED_TOGETHER)):
                results: dict[int, Array] = {}
                for batch in self._batches([len(signal) for signal in group]):
                    if len(group[batch[0]]) > _WINDOW_SECONDS * self.rate:
                        results.update((row, self._in_windows(group[row])) for row in batch)
                    else:
                        results.update(zip(batch, self._run([group[row] for row in batch])))
                    advance(len(batch))
                yield from (results[row] for row in range(len(group)))

    def _batches(self, lengths: Sequence[int]) -> list[list[int]]:
        """Rows of like length, the longest first in each batch."""
        room = self.batch_seconds * self.rate
        batches: list[list[int]] = []
        for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
            longest = lengths[batches[-1][0]] if batches else 0
            alike = longest == lengths[row] or (self._can_pad and longest <= _WINDOW_SECONDS * self.rate)
            if batches and alike and longest * (len(batches[-1]) + 1) <= room:
                batches[-1].append(row)
            else:
                batches.append([row])
        return batches

    def _in_windows(self, signal: Array) -> Array:
        hop = round(self.seconds_per_frame * self.rate)
        context = _CONTEXT_SECONDS * self.rate // hop
        kept = _WINDOW_SECONDS * self.rate // hop - 2 * context
        parts = []
        for first in range(0, len(signal) // hop, kept):
            start = max(0, first - context)
            window = self._run([signal[start * hop : (first + kept + context) * hop]])[0]
            parts.append(window[first - start :][:kept])
        return np.concatenate(parts)

    def _run(self, signals: Sequence[Array]) -> list[Array]:
        import torch

        module = self._module
        features = [self._features(signal) for signal in signals]
        inputs = {
            key: torch.nn.utils.rnn.pad_sequence([one[key][0] for one in features], batch_first=True)
            for key in features[0]
        }
        with torch.inference_mode():
            logits = module(
                **{
                    key: value.to(module.device, module.dtype if value.is_floating_point() else None)
                    for key, value in inputs.items()
                }
            ).logits
        scores = logits.float().log_softmax(-1).cpu().numpy()
        if not self._can_pad or self._frames_of is None:
            return list(scores)
        frames = self._frames_of(inputs["attention_mask"].sum(-1)).tolist()
        return [one[:count] for one, count in zip(scores, frames)]

    def _features(self, signal: Array) -> Any:
        """One recording at a time, since extractors normalize over all that they are given."""
        missing = max(0, round(_SHORTEST_SECONDS * self.rate) - len(signal))
        padded = np.pad(np.asarray(signal, np.float32), (0, missing))
        return self._extractor(padded, sampling_rate=self.rate, return_tensors="pt")
