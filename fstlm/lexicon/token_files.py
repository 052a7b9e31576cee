"""The files that list a model's tokens: `vocab.json`, `tokenizer.json`, SentencePiece's, and `tokens.txt`."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.lexicon.token_set import Kind, Tokenizer
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN

MOST_TOKENS = 1 << 20
KINDS_OF_FILE = (
    "give vocab.json, tokenizer.json, a SentencePiece model, tokens.txt, or a model's folder or name"
)


@dataclass
class TokenList:
    """What one file says of the tokens, before the model's settings are added."""

    symbols: dict[int, str]
    kind: Kind | None = None
    special: set[int] = field(default_factory=set)
    added: set[int] = field(default_factory=set)
    tokenizer: Tokenizer | None = None
    is_sentencepiece_model: bool = False


def read_token_list(path: FilePath, language: str | None = None) -> TokenList:
    """Read any of the files, told apart by content. `language` picks from a `vocab.json` that has several."""
    data, name = files.read_bytes(path), files.name_of(path)
    if data.startswith(b"version https://git-lfs"):
        raise FstlmError("is a Git LFS pointer, not the file itself", Place(name), "run git lfs pull")
    if re.match(
        rb"\n[\x01-\x7f]\n[\x01-\x7f].{1,127}?\x15", data, re.DOTALL
    ):  # protobuf: a piece and its score
        return _from_sentencepiece(data, name)
    text = PLAIN.decode(data, name)
    if files.extension(path) == ".json" or re.match(r'\s*[{\[]\s*"[^\n]*"\s*[:,]', text):
        return _from_json(parse_json(data, name), name, language)
    return _from_lines(text, name)


def parse_json(data: bytes, name: str) -> Any:
    """From bytes, since tidying the text would change tokens such as a no-break space."""
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        place = Place(name, error.lineno, error.colno)
        raise FstlmError(f"is not JSON: {error.msg.lower()}", place, "get a whole copy") from error
    except (ValueError, RecursionError) as error:
        raise FstlmError("is not JSON in UTF-8", Place(name), "get the model's own copy") from error


def by_id(entries: Iterable[tuple[object, object, Place]]) -> dict[int, str]:
    """From (symbol, id, where it stands)."""
    symbols: dict[int, str] = {}
    for symbol, token, place in entries:
        if not isinstance(symbol, str) or type(token) is not int or not 0 <= token < MOST_TOKENS:
            cause = f"{symbol!r:.40} has {token!r:.20} for an id, and no whole number below {MOST_TOKENS:,}"
            raise FstlmError(cause, place, KINDS_OF_FILE)
        if symbols.setdefault(token, symbol) != symbol:
            cause = f"{symbols[token]!r} and {symbol!r} both have the id {token}"
            raise FstlmError(cause, place, "give each token its own id")
    return symbols


def _from_json(content: Any, name: str, language: str | None) -> TokenList:
    place = Place(name)
    if isinstance(content, dict) and isinstance(content.get("model"), dict):
        return _from_tokenizer(content, name)
    if isinstance(content, dict) and isinstance(content.get("labels"), list):  # pyctcdecode's alphabet.json
        content = content["labels"]
    if isinstance(content, list):
        return TokenList(by_id((symbol, token, place) for token, symbol in enumerate(content)))
    if not isinstance(content, dict):
        raise FstlmError("is not a table of tokens", place, KINDS_OF_FILE)
    if content and all(isinstance(one, dict) for one in content.values()):
        if len(content) > 1 and language not in content:
            remedy = "set target_lang in tokenizer_config.json, or save one language's table by itself"
            raise FstlmError(f"has the tokens of {len(content):,} languages", place, remedy)
        content = content.get(language) or next(iter(content.values()))
    return TokenList(by_id((symbol, token, place) for symbol, token in content.items()))


def _from_tokenizer(content: Mapping[str, Any], name: str) -> TokenList:
    model, place = content["model"], Place(name)
    try:
        vocabulary, added = model["vocab"], content.get("added_tokens") or []
        if isinstance(vocabulary, list):  # a unigram model: pieces with their scores
            vocabulary = {piece: token for token, (piece, _) in enumerate(vocabulary)}
        symbols = by_id((symbol, token, place) for symbol, token in vocabulary.items())
        more = by_id((one["content"], one["id"], place) for one in added)
        special = {one["id"] for one in added if one.get("special")}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise FstlmError("is not a whole tokenizer.json", place, "get the model's own copy") from error
    if model.get("end_of_word_suffix"):
        raise FstlmError("marks the ends of words with a suffix, which is not supported", place)
    steps = json.dumps([content.get("pre_tokenizer"), content.get("decoder")])
    kind: Kind | None = "bytes" if '"ByteLevel"' in steps else "wordpiece" if '"WordPiece"' in steps else None
    tokenizer = hugging_face_tokenizer(content, kind == "bytes", name)
    return TokenList(symbols | more, kind, special, more.keys() - symbols.keys(), tokenizer)


def hugging_face_tokenizer(content: Mapping[str, Any], needs_space: bool, name: str) -> Tokenizer:
    """From what `tokenizer.json` holds. The library is loaded only when something is cut."""

    @cache
    def load() -> Any:
        library = import_extra("tokenizers", "tokens")
        try:
            return library.Tokenizer.from_str(json.dumps({**content, "padding": None, "truncation": None}))
        except Exception as error:  # the library raises nothing more specific
            raise FstlmError(f"is not a tokenizer that can be run: {error}", Place(name)) from error

    def cut(texts: list[str]) -> list[list[int]]:
        texts = [f" {text}" for text in texts] if needs_space else texts
        return [one.ids for one in load().encode_batch_fast(texts, add_special_tokens=False)]

    return cut


def byte_level_tokenizer(symbols: Mapping[int, str], merges: FilePath) -> Tokenizer:
    """From the `vocab.json` and `merges.txt` that older folders have in place of `tokenizer.json`."""
    lines = [line for line in PLAIN.text(merges).split("\n") if line and not line.startswith("#version")]
    model = {"type": "BPE", "vocab": {symbol: token for token, symbol in symbols.items()}, "merges": lines}
    splitter = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    return hugging_face_tokenizer({"model": model, "pre_tokenizer": splitter}, True, files.name_of(merges))


def _from_sentencepiece(data: bytes, name: str) -> TokenList:
    library = import_extra("sentencepiece", "tokens")
    try:
        model = library.SentencePieceProcessor(model_proto=data)
        symbols = dict(enumerate(model.id_to_piece(list(range(len(model))))))
    except (RuntimeError, OSError, ValueError) as error:
        raise FstlmError("is a damaged SentencePiece model", Place(name), "get a whole copy") from error
    special = {token for token in symbols if model.is_control(token) or model.is_unknown(token)}
    return TokenList(symbols, "sentencepiece", special, tokenizer=model.encode, is_sentencepiece_model=True)


def _from_lines(text: str, name: str) -> TokenList:
    """Lines of `symbol id`, of `piece score`, or of a symbol alone. The symbol may be a space."""
    lines = [(Place(name, number), line) for number, line in enumerate(text.split("\n"), 1) if line]
    rows = [(place, line.split()) for place, line in lines if not line.isspace()]
    for place, fields in rows:
        if len(fields) > 2 or (len(fields) == 2 and not re.fullmatch(r"-?[0-9.]+(e-?\d+)?", fields[1])):
            raise FstlmError("is not a token and its id", place, KINDS_OF_FILE)
    pairs = [fields for _, fields in rows if len(fields) == 2]
    if not pairs or sum(fields[1].startswith("-") for fields in pairs) > 1:
        while lines and lines[-1][1].isspace() and lines[-1][1] != " ":
            lines.pop()
        return TokenList(dict(enumerate((line.split() or [" "])[0] for _, line in lines)))
    entries = []
    for place, fields in rows:
        if not fields[-1].isdecimal() or len(fields[-1]) > 9:
            raise FstlmError(f"{fields[0]!r:.40} has no id", place, "write a token and its id on each line")
        entries.append((fields[0] if len(fields) == 2 else " ", int(fields[-1]), place))
    # icefall lists its graphs' disambiguation symbols too, for which the model has no columns.
    return TokenList(by_id(entry for entry in entries if not re.fullmatch(r"#\d+", entry[0])))
