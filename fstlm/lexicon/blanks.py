"""Which token is CTC's blank. A wrong choice would turn every result into noise, so doubt is an error."""

from collections.abc import Sequence

from fstlm.base.errors import FstlmError, Place, listed

_BLANK_NAMES = {"<blk>", "<blank>", "<ctc_blank>", "<ctc>", "[blank]", "<b>"}
_PADDING_NAMES = {"<pad>", "[pad]", "<eps>", "<epsilon>", ""}  # the blank, in a list that has no other
_SOMETIMES_BLANK = {"_", "-", "#", "*", "^", "%", "~", "ε", "<s>", "<sil>"}
_REMEDY = "list the tokens in a tokens.txt where the blank alone is named <blk>"


def find_blank(
    symbols: Sequence[str],
    configured: int | None,
    padding: str | None,
    is_sentencepiece_model: bool,
    name: str,
) -> int:
    """The blank's id. It is `len(symbols)` where the model adds the blank after its vocabulary, as NeMo does.

    Args:
        symbols: By id.
        configured: The id that the model's `config.json` gives.
        padding: The symbol that `tokenizer_config.json` pads with, which `transformers` drops as the blank.
        is_sentencepiece_model: Such a file never has an ordinary character for its blank.
        name: For messages.
    """
    named = [token for token, symbol in enumerate(symbols) if symbol.lower() in _BLANK_NAMES]
    declared = [token for token, symbol in enumerate(symbols) if symbol == padding]
    padded = [token for token, symbol in enumerate(symbols) if symbol.lower() in _PADDING_NAMES]
    if configured is None:
        candidates = named or declared or padded
    elif configured >= len(symbols) or configured in (named or declared):
        candidates = [configured]
    elif symbols[configured].isalnum() or symbols[configured] == "|":  # a default that nobody changed
        candidates = [configured, *(named or declared or padded)]
    else:
        candidates = [configured, *(named or declared)]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates and tuple(symbols[:2]) == ("-", "|"):  # torchaudio's models
        return 0
    if not candidates and not is_sentencepiece_model:
        candidates = [token for token in (0, len(symbols) - 1) if symbols[token] in _SOMETIMES_BLANK]
    if not candidates:
        return len(symbols)
    shown = [f"{symbols[token]!r} (id {token})" for token in candidates]
    others = " or a column after the last token" * (len(shown) == 1)
    raise FstlmError(f"the CTC blank is ambiguous: it may be {listed(shown)}{others}", Place(name), _REMEDY)
