"""HTK's escapes, which its lattices and its ARPA files share."""

import re

from fstlm.text.reading import Reading

_ESCAPE = re.compile(rb"\\([0-3][0-7][0-7]|.)", re.DOTALL)


def unescaped(value: str, reading: Reading) -> str | None:
    """A backslash comes before a letter, or before a byte in octal. None if those bytes are not text."""
    if "\\" not in value:
        return value
    encoding = reading.encoding or "utf-8"
    encoding = "utf-8" if len("a".encode(encoding)) > 1 else encoding
    try:
        data = _ESCAPE.sub(_escaped_byte, value.encode(encoding))
        return data.decode(encoding) if 0 not in data else None
    except UnicodeError:
        return None


def _escaped_byte(found: re.Match[bytes]) -> bytes:
    return bytes([int(found[1], 8)]) if len(found[1]) == 3 else found[1]
