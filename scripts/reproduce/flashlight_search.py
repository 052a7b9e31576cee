"""flashlight's lexicon decoder on an exported folder, put together as torchaudio does it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from flashlight.lib.text import decoder as flashlight
from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary, create_word_dict, load_words

from fstlm.lexicon.tokens import Tokens

Decoder = Callable[[np.ndarray], str]


def flashlight_of(folder: Path, tokens: Tokens) -> Decoder:
    """With torchaudio's default settings."""
    names, lexicon = Dictionary(str(folder / "tokens.txt")), load_words(str(folder / "lexicon.txt"))
    words = create_word_dict(lexicon)
    model = KenLM(str(folder / "model.arpa"), words)
    silence = tokens.blank if tokens.delimiter is None else tokens.delimiter
    trie = flashlight.Trie(len(tokens), silence)
    for word, spellings in lexicon.items():
        index = words.get_index(word)
        for spelling in spellings:
            trie.insert(
                list(map(names.get_index, spelling)), index, model.score(model.start(False), index)[1]
            )
    trie.smear(flashlight.SmearingMode.MAX)
    options = flashlight.LexiconDecoderOptions(
        50, len(tokens), 50, 2, 0, -np.inf, 0, False, flashlight.CriterionType.CTC
    )
    unknown = words.get_index("<unk>")
    search = flashlight.LexiconDecoder(options, trie, model, silence, tokens.blank, unknown, [], False)

    def decode(scores: np.ndarray) -> str:
        best = search.decode(scores.ctypes.data, *scores.shape)[0]
        return " ".join(words.get_entry(word) for word in best.words if word >= 0)

    return decode
