"""What a file's first bytes and first lines say about its format. docs/files.md lists the same rules.

Formats appear here only by name, so that telling them apart imports no reader.
"""

import re

from fstlm.base.errors import FstlmError, Place
from fstlm.text import store, tables

_MAGIC = {
    store.MAGIC: "fstlm",
    b"\xd6\xfd\xb2\x7e": "fst",
    b"\x5c\xf3\xb2\x7e": "far",
    b"\x5c\x51\x56\0": "far",
    b"\0\2\0\1": "pgf",
}
_SPHINX_MAGIC = rb"Trie Language Model[\x01-\x09]|.{4}Darpa Trigram LM\0"

_TO_ARPA = "give the ARPA file that it was made from"
# How files begin that people mistake for ours: what they are, and what to do.
_FOREIGN = {
    rb"mmap lm http": ("a KenLM binary model", _TO_ARPA),
    rb"SRILM_BINARY_NGRAM": ("an SRILM binary model", "convert it with ngram -lm FILE -write-lm FILE.arpa"),
    rb"Q?blmt[I ]": ("an IRSTLM binary model", "convert it with compile-lm --text=yes"),
    rb"\0B<ConstArpaLm>": ("a Kaldi ConstArpaLm model", _TO_ARPA),
    rb"PK\x03\x04": ("a zip archive or an office document", "unpack it, or save it as text or CSV"),
    rb"\xd0\xcf\x11\xe0": ("an office document", "save it as text or CSV"),
    rb"\x28\xb5\x2f\xfd": ("compressed with zstd", "pipe it through zstd -dc"),
    rb".{257}ustar[\0 ][0 ][0\0]": ("a tar archive", "unpack it"),
    rb"%PDF-\d": ("a PDF document", "save it as text"),
    rb"\{\\rtf1": ("an RTF document", "save it as plain text"),
    rb"version https://git-lfs": ("a Git LFS pointer", "fetch the file with git lfs pull"),
}
_AUDIO = rb"RIFF.{4}WAVE|fLaC[\0\x80]|OggS\0|ID3[\2-\4]\0|FORM.{4}AIF[FC]|NIST_1A\n"

# The patterns below see the file's first lines, stripped and without the blank ones.
_AFTER_COMMENTS = r"\A(?:\s|/\*(?s:.*?)\*/|(?://|#).*)*+"
_JSGF_STATEMENT = r"grammar\s+[\w.]+\s*;|(?:public\s*)?<[^<>\s]+>\s*="
_HTK_DEFINITION = r"\$[^\s\d=][^\s=]*\s*="
_HTK_LONE_GROUP = r"\((?=[^|)]*\|)(?!.*\)\n[(\w])(?s:.*)\)\s*\Z"  # a choice in brackets that span the file
_GSL_FIRST_RULE = r"\A(?:\s|;.*)*+(?=\.?[A-Z][\w:]*\s+[?*+]?[\[(])"
_GSL_TOP_LEVEL_RULE = r"^\.[A-Z]\w*\s+[\[(]"
# With tabs, as fstprint writes them; with spaces only if the label is a word, lest digit strings match.
_ARC = r"(?:\d+\t\d+(?:\t\S+){1,3}|\d+ +\d+ +[^\s\d]\S*(?: +\S+){0,2}) *\n"
_FINAL_STATE = r"\d+(?:[ \t]+(?:-?\d[\d.e+-]*|Infinity))? *\n"
_ALL_END_IN_NUMBERS = r"\A(?=(?:.*[ \t]\d[\d.e+-]* *\n)++\Z)"
# A marker tells counts from a weighted list, and a line with only one of them from marked-up sentences.
_NGRAM_WITH_ONE_MARKER = r"^(?:<s>(?!.*</s>).*|(?!<s>).*</s>)[ \t]+\d"
_RHINO_CONTEXT = r"""["']?context["']? *:(?:\s|#.*|\{)*+["']?(?:expressions|slots|macros)["']? *:"""
# A transcript may start with a line such as [noise], but it has no choices, tags or rules.
_RHASSPY_SYNTAX = r"(?:\([^()|\n]*\|[^()\n]*\)|\S\{\w+[}:]|^\w+ *= *[(\[$<])"
# Tried in this order.
_SIGNATURES = {
    "mlf": r"\A#!MLF!#",
    "abnf": r"\A#ABNF\b",
    "jsgf": rf"\A#JSGF\b|{_AFTER_COMMENTS}(?:{_JSGF_STATEMENT})",
    "grxml": r"\A(?:<!--(?s:.*?)-->\s*)*+<(?:\?xml|!DOCTYPE\s+grammar|grammar\s)",
    "arpa": r"^\\data\\\s+ngram\s",
    "fsg": r"^FSG_BEGIN\b",
    "pfsg": r"^name \S+\s+nodes \d",
    "slf": r"^N(?:ODES)?=\d+\s+L(?:INKS)?=\d|^J=0\s+S(?:TART)?=\d",
    "htk": rf"{_AFTER_COMMENTS}(?:{_HTK_DEFINITION}|{_HTK_LONE_GROUP})",
    "gsl": rf"\A;GSL|{_GSL_FIRST_RULE}(?s:.*?){_GSL_TOP_LEVEL_RULE}",
    "hassil": r'^intents: *(?:$|[#{])|"intents":\s*\{',
    "rhino": rf"\A(?:(?:#|---).*\n)*+{_RHINO_CONTEXT}",
    "rhasspy": rf"\A(?:[#;].*\n)*+\[\w+\]\n(?s:.*?){_RHASSPY_SYNTAX}",
    "turns": r'\A\[?\s*\{\s*"[^"\n]*"\s*:',
    "fst-text": rf"\A(?:(?:{_ARC})++{_FINAL_STATE}|(?:{_ARC}){{500}})(?:{_ARC}|{_FINAL_STATE})*+\Z",
    "counts": rf"{_ALL_END_IN_NUMBERS}(?s:.*?){_NGRAM_WITH_ONE_MARKER}",
}
_SYMBOL_TABLE = r"<eps>\s+0\n|\S+\t0\n\S+\t1\n\S+\t2\n(?:\S+\t3\n|\Z)"
_WEIGHT = r'"?-?[\d.,]{0,30}\d(?:[eE][-+]?\d+)? ?%?"?'
_WEIGHT_AFTER_TAB = rf"[^\t]+\t{_WEIGHT}"
# A sentence may have one of these forms by chance, so they count only where all the lines, and several, do.
_OTHER_WEIGHTS = (
    rf"{_WEIGHT}\t(?=.*[^\W\d])[^\t]+",
    rf"[^\t]*[^\d\s] *[,;] *{_WEIGHT}",
    r"0?\.\d+ .+",
    r".+ 0?\.\d+",
)
# utt1, spk_a_07, sw02001-A or 84-121-0003, before words
_UTTERANCE_ID = r"(?i:utt)\S*\d|[^\s_]+_\S*\d\d|[A-Za-z]+-?\d{4}|\d+-\d+-\d{3}"
_TURN_COLUMNS = {"id", "state", "prompt", "speaker", "audio", "ref", "moves", "hyps"}


def binary_format(start: bytes, name: str) -> str | None:
    """The format that a file's first bytes name. Another program's binary file is refused."""
    for magic, format in _MAGIC.items():
        if start.startswith(magic):
            return format
    if re.match(_SPHINX_MAGIC, start, re.DOTALL):
        return "sphinx"
    for magic, (what, remedy) in _FOREIGN.items():
        if re.match(magic, start, re.DOTALL):
            raise FstlmError(f"this is {what}, which fstlm does not read", Place(name), remedy)
    if re.match(_AUDIO, start, re.DOTALL):
        raise FstlmError("this is audio", Place(name), "fstlm decode turns it into words")
    return None


def spreadsheet_format(lines: list[str]) -> str:
    """What a .csv or .tsv file with these first lines holds."""
    return "turns" if _has_turn_header(_stripped(lines), is_spreadsheet=True) else "list"


def yaml_format(head: str) -> str:
    """What a .yaml file that starts so holds."""
    return "rhino" if re.search(r"""^(?:\{\s*)?["']?context["']? *:""", head, re.MULTILINE) else "hassil"


def text_format(lines: list[str]) -> str | None:
    """The format whose header or syntax these first lines have, if any."""
    lines = _stripped(lines)
    if _has_turn_header(lines, is_spreadsheet=False):
        return "turns"
    head = "\n".join([*lines, ""])
    if re.match(_SYMBOL_TABLE, head):
        return "text"
    for format, signature in _SIGNATURES.items():
        if re.search(signature, head, re.MULTILINE):
            return format
    entries = [line for line in lines if line != "#" and not line.startswith(("# ", "```"))]
    return "list" if _are_weighted(entries) or _are_columns(entries) or tables.R_TABLE.match(head) else None


def refuse_utterance_ids(lines: list[str], name: str) -> None:
    """Stop at a text whose lines each start with an id of their own. The ids would become words."""
    rows = [line.split() for line in _stripped(lines)]
    if len(rows) < 2 or not all(re.match(_UTTERANCE_ID, row[0]) for row in rows):
        return
    words = [word for row in rows for word in row[1:]]
    has_words = any(map(str.isalpha, words)) and not any(re.match(_UTTERANCE_ID, word) for word in words)
    if has_words and len({row[0] for row in rows}) == len(rows):
        cause = f"its lines start with {rows[0][0]}, {rows[1][0]} and the like, which may be ids or words"
        remedy = (
            "if they are ids, give --from kaldi-text or cut them off; if they are words, give --from text"
        )
        raise FstlmError(cause, Place(name), remedy)


def _stripped(lines: list[str]) -> list[str]:
    return list(filter(None, map(str.strip, lines)))


def _has_turn_header(lines: list[str], is_spreadsheet: bool) -> bool:
    """Two names of a turn's fields in an early row. One may be a phrase of a list, or a word of a corpus."""
    rows = [{cell.strip(' "') for cell in re.split(r"[,;\t]", line.lower())} - {""} for line in lines[:10]]
    for number, cells in enumerate(rows):
        named = cells & _TURN_COLUMNS
        if len(named) > 1 and named & {"ref", "hyps", "audio", "prompt"}:
            return True
        is_header = (number == 0 or len(cells) > len(rows[0])) and not any(one[0].isdigit() for one in cells)
        if is_spreadsheet and is_header and named & {"ref", "prompt"}:
            return True
    return False


def _are_weighted(lines: list[str]) -> bool:
    """A list may leave out some weights, if the others stand after tabs."""
    with_tabs = [line for line in lines if "\t" in line]
    if with_tabs and 2 * len(with_tabs) >= len(lines) and _all_match(_WEIGHT_AFTER_TAB, with_tabs):
        return True
    return len(lines) > 1 and any(_all_match(form, lines) for form in _OTHER_WEIGHTS)


def _all_match(pattern: str, lines: list[str]) -> bool:
    return all(re.fullmatch(pattern, line) for line in lines)


def _are_columns(lines: list[str]) -> bool:
    """Whether tabs divide all the lines into columns, as a header or a column of labels shows."""
    if len(lines) < 2 or not all("\t" in line for line in lines[1:]):
        return False
    names = {tables.column_name(cell.strip('"')) for cell in lines[0].split("\t")}
    if _are_weighted(lines[1:]) and len(lines) > 2:  # a header or a title, whatever it says
        return True
    rows = [line.split("\t") for line in lines]
    if len(set(map(len, rows))) > 1 or not any(" " in cell for row in rows for cell in row):
        return False  # the tabs may well stand for spaces
    has_labels = any(len(set(column)) < len(column) and " " not in "".join(column) for column in zip(*rows))
    return has_labels or not names.isdisjoint(tables.PHRASE_COLUMNS)
