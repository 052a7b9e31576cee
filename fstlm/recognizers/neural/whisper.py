"""Whisper's encoder, and its decoder run over trees of tokens.

transformers' beam search copies the audio's keys and values for every beam, and reorders its cache at every
step. Here a recording has one cache, to which each token of each hypothesis is appended once, and a mask
lets a token see only its ancestors. The layers and weights are transformers' own.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.lexicon.tokens import read_tokens
from fstlm.recognizers.neural import loading

if TYPE_CHECKING:
    import torch

ROOT = -1


class TokenTree:
    """What the decoder has read for one recording. Nodes are numbered from 0 in the order of adding.

    Attributes:
        audio: For each layer, the keys and values of the recording, 1 x heads x frames x width.
    """

    def __init__(self, audio: list[tuple["torch.Tensor", "torch.Tensor"]]) -> None:
        self.audio = audio
        self._caches: dict[int, torch.Tensor] = {}
        self._lineages: list[list[int]] = []

    def __len__(self) -> int:
        return len(self._lineages)

    def add(self, parents: Sequence[int]) -> Array:
        """New nodes below these parents, and which nodes each may see: new nodes x all nodes."""
        visible = np.zeros((len(parents), len(self) + len(parents)), bool)
        for row, parent in enumerate(parents):
            self._lineages.append([*(() if parent == ROOT else self._lineages[parent]), len(self)])
            visible[row, self._lineages[-1]] = True
        return visible

    def cut(self, size: int) -> None:
        """Forget all but the first nodes."""
        del self._lineages[size:]

    def remember(self, layer: int, new: "torch.Tensor") -> "torch.Tensor":
        """The keys and values of all nodes, given those of the last added: 2 x 1 x heads x nodes x width."""
        size, old = len(self), len(self) - new.shape[3]
        cache = self._caches.get(layer)
        if cache is None or cache.shape[3] < size:
            grown = new.new_empty((*new.shape[:3], 2 * size, new.shape[4]))
            if cache is not None:
                grown[:, :, :, :old] = cache[:, :, :, :old]
            cache = self._caches[layer] = grown
        cache[:, :, :, old:size] = new
        return cache[:, :, :, :size]


class Growth(NamedTuple):
    """Tokens to add to a tree, each below its parent, and which of them need the next token's scores."""

    tree: TokenTree
    parents: Sequence[int]
    tokens: Sequence[int]
    scored: Sequence[int]


class WhisperModel:
    """A Whisper checkpoint of transformers.

    Attributes:
        name: Its folder or hub name.
        tokens: Its vocabulary.
        rate: The sample rate that it takes.
        longest_seconds: The most audio that it hears at once.
        positions: The most tokens in a path, with the prompt.
    """

    def __init__(self, name: str, dtype: "torch.dtype | None" = None) -> None:
        self.name = name
        self._module, self._extractor = loading.load(name, "whisper", dtype)
        self.tokens = read_tokens(name)
        self.rate: int = self._extractor.sampling_rate
        self.longest_seconds: float = self._extractor.chunk_length
        self.positions: int = self._module.config.max_target_positions
        self._heads: int = self._module.config.decoder_attention_heads

    def check_length(self, samples: int, place: Place | None = None) -> None:
        """Refuse a recording whose end Whisper would not hear."""
        if samples > self.longest_seconds * self.rate:
            cause = (
                f"the recording lasts {samples / self.rate:.1f} s, and Whisper hears {self.longest_seconds} s"
            )
            raise FstlmError(cause, place, "cut it into utterances, or use a CTC model")

    def encode(self, signal: Array) -> "torch.Tensor":
        """The encoder's frames x width output for a mono float signal at `rate`."""
        self.check_length(len(signal))
        module = self._module
        features = self._extractor(signal, sampling_rate=self.rate, return_tensors="pt").input_features
        return module.model.encoder(features.to(module.device, module.dtype)).last_hidden_state[0]

    def listen(self, signal: Array) -> TokenTree:
        """An empty tree for this recording."""
        encoded = self.encode(signal)
        attentions = [layer.encoder_attn for layer in self._module.model.decoder.layers]
        return TokenTree(
            [
                (
                    self._by_head(one.k_proj(encoded)).contiguous(),
                    self._by_head(one.v_proj(encoded)).contiguous(),
                )
                for one in attentions
            ]
        )

    def grow(self, growths: Sequence[Growth]) -> list[Array]:
        """Add to many trees in one pass. For each, its scored x vocabulary natural logs in float32."""
        import torch

        decoder, device = self._module.model.decoder, self._module.device
        visible = [growth.tree.add(growth.parents) for growth in growths]
        tokens = torch.tensor([token for growth in growths for token in growth.tokens], device=device)
        positions = torch.from_numpy(np.concatenate([one.sum(axis=1) - 1 for one in visible])).to(device)
        masks = [torch.from_numpy(one).to(device) for one in visible]
        trees = [growth.tree for growth in growths]
        with torch.inference_mode():
            hidden = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[positions]
            for number, layer in enumerate(decoder.layers):
                hidden = self._through(layer, number, hidden, trees, masks)
            starts = np.cumsum([0, *map(len, masks)])
            rows = [start + row for start, growth in zip(starts.tolist(), growths) for row in growth.scored]
            logits = self._module.proj_out(decoder.layer_norm(hidden[rows]))
            scores = logits.log_softmax(-1, dtype=torch.float32).cpu().numpy()
        return np.split(scores, np.cumsum([len(growth.scored) for growth in growths])[:-1])

    def _through(
        self,
        layer: Any,
        number: int,
        hidden: "torch.Tensor",
        trees: Sequence[TokenTree],
        masks: Sequence["torch.Tensor"],
    ) -> "torch.Tensor":
        """One decoder layer. Projections take all rows at once; attention goes tree by tree."""
        import torch
        from torch.nn.functional import scaled_dot_product_attention as attend

        sizes = [len(mask) for mask in masks]
        own, cross = layer.self_attn, layer.encoder_attn

        normed = layer.self_attn_layer_norm(hidden)
        queries = self._by_head(own.q_proj(normed)).split(sizes, 2)
        new = torch.stack([self._by_head(own.k_proj(normed)), self._by_head(own.v_proj(normed))])
        read = []
        for query, added, tree, mask in zip(queries, new.split(sizes, 3), trees, masks):
            keys, values = tree.remember(number, added)
            read.append(attend(query, keys, values, attn_mask=mask))
        hidden = hidden + own.out_proj(torch.cat(read, 2)[0].transpose(0, 1).flatten(1))

        scaled = cross.q_proj(layer.encoder_attn_layer_norm(hidden)) * cross.scaling
        heard = []
        for query, tree in zip(self._by_head(scaled).split(sizes, 2), trees):
            keys, values = tree.audio[number]
            heard.append((keys @ query.mT).mT.softmax(-1) @ values)  # for few queries, twice `attend`'s speed
        hidden = hidden + cross.out_proj(torch.cat(heard, 2)[0].transpose(0, 1).flatten(1))

        return hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))

    def _by_head(self, rows: "torch.Tensor") -> "torch.Tensor":
        """rows x (heads * width) as 1 x heads x rows x width."""
        return rows.unflatten(1, (self._heads, -1)).transpose(0, 1)[None]
