"""Small real tokenizers, trained on the spot, so that tests need no network."""

import json
from itertools import product

LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAONIHSRDLUMWCFGYPBVK'XJQZ"]
SENTENCES = [
    f"{verb} the {thing} {when}"
    for verb, thing, when in product(
        ["turn on", "switch off", "don't dim", "quickly fix", "pause"],
        ["hall lamp", "kitchen light", "jazz", "television", "big fan", "lounge speaker"],
        ["now", "in twenty one minutes", "at seven", "for two hours"],
    )
]


def letters(folder, symbols=LETTERS):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.json").write_text(json.dumps({symbol: token for token, symbol in enumerate(symbols)}))
    return folder / "vocab.json"


def sentencepiece(library, folder, sentences=SENTENCES, size=60, **options):
    """Writes bpe.model and bpe.vocab, and returns the model's path."""
    folder.mkdir(parents=True, exist_ok=True)
    library("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_prefix=str(folder / "bpe"),
        vocab_size=size,
        character_coverage=1,
        minloglevel=2,
        **{"model_type": "bpe", **options},
    )
    return folder / "bpe.model"


def icefall(library, folder):
    """As sherpa-onnx's models have them: pieces in capitals, the blank first, and a tokens.txt."""
    options = {"user_defined_symbols": ["<blk>", "<sos/eos>"], "unk_id": 2, "bos_id": -1, "eos_id": -1}
    path = sentencepiece(library, folder, [one.upper() for one in SENTENCES], **options)
    model = library("sentencepiece").SentencePieceProcessor(str(path))
    symbols = [*map(model.id_to_piece, range(len(model))), "#0", "#1"]
    (folder / "tokens.txt").write_text("".join(f"{symbol} {token}\n" for token, symbol in enumerate(symbols)))
    return folder / "tokens.txt"


def byte_level(library, folder):
    """Writes tokenizer.json, and returns the tokenizer."""
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = library("tokenizers").ByteLevelBPETokenizer()
    texts = [*SENTENCES, *(f"{one.capitalize()}." for one in SENTENCES)]
    tokenizer.train_from_iterator(
        texts, vocab_size=330, show_progress=False, special_tokens=["<|endoftext|>"]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer
