"""Slots in the formats that have only tags: `{size=large}` sets one, and `{origin=}` takes the words.

A name or a value that would look like a script is a JSON string. Where tags are declared to be scripts, only
a comment is a slot, as in `/* origin= */`, which other engines pass over. `{name\\=value}` is a plain tag.
"""

import json
import re
from dataclasses import replace

from fstlm.grammar.building import sequence_of
from fstlm.grammar.tree import NULL, Expression, Repeat, Slot, Tag

_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"'
_SCRIPT_OBJECT = r"(?:out|rules|meta|this)"
_NAME = rf"(?!{_SCRIPT_OBJECT}(?![\w-]))[^\W\d][\w.-]*+"
_PLAIN = rf"""(?!['$]|{_SCRIPT_OBJECT}[.\[]\S|.*\w\(|new [A-Z]\w*$|\[)[^;="{{}}\\\x00-\x1f]*"""
_SLOT = re.compile(rf"({_NAME}|{_STRING})\s*=\s*+({_STRING}|'[^'\\]*'|{_PLAIN})")
_COMMENT = re.compile(r"/\*\s*+(.*)\*/")


def slot_of(text: str, item: Expression, *, among_scripts: bool = False) -> Slot | None:
    """The item as the slot that a tag with this text makes of it; None if the tag is no slot."""
    if "=" not in text:
        return None
    if among_scripts:
        text = comment[1].rstrip() if (comment := _COMMENT.fullmatch(text)) else ""
    if not (match := _SLOT.fullmatch(text)):
        return None
    return Slot(_unquoted(match[1]), item, _unquoted(match[2]) if match[2] else None)


def tagged(item: Expression, text: str, *, among_scripts: bool = False) -> Expression:
    """What an item and the tag after it come to."""
    if slot := slot_of(text, item, among_scripts=among_scripts):
        if slot.value is None and isinstance(item, Repeat) and item.most == 1:  # no words, no slot
            return replace(item, item=replace(slot, item=item.item))
        return slot
    unescaped = text.replace("\\=", "=", 1)
    is_escaped = unescaped != text and slot_of(unescaped, item, among_scripts=among_scripts)
    return sequence_of([item, Tag(unescaped if is_escaped else text)])


def text_of(part: Tag | Slot, *, among_scripts: bool = False) -> str:
    """What to write as a tag, so that `tagged` gives this part back."""
    if isinstance(part, Tag):
        is_mistakable = slot_of(part.text.strip(), NULL, among_scripts=among_scripts)
        return part.text.replace("=", "\\=", 1) if is_mistakable else part.text
    name = part.name if re.fullmatch(_NAME, part.name) else _quoted(part.name)
    value = part.value
    if value is not None and not _is_plain(value):
        value = _quoted(value)
    return f"/* {name}={value or ''} */" if among_scripts else f"{name}={value or ''}"


def _is_plain(value: str) -> bool:
    return bool(value and value == value.strip() and re.fullmatch(_PLAIN, value)) and "*/" not in value


def _quoted(text: str) -> str:
    """With nothing in it that could end a comment or a tag."""
    return json.dumps(text, ensure_ascii=False).replace("*/", r"*\/").replace("}", r"\u007d")


def _unquoted(text: str) -> str:
    if text.startswith('"'):
        return str(json.loads(text))
    return text[1:-1] if text.startswith("'") else text
