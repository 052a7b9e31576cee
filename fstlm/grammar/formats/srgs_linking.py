"""Reading SRGS grammars, whose files in ABNF and in XML may refer to each other."""

import re
from functools import partial

from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.formats import abnf, grxml
from fstlm.grammar.formats.grammar_text import grammar_text, read_grammar_text
from fstlm.grammar.formats.linking import Linker, find_grammar, local_path, require_public
from fstlm.grammar.formats.srgs import ABNF_TYPE, XML_TYPE, Document
from fstlm.grammar.tree import Grammar
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading


def read_abnf(path: FilePath, reading: Reading = PLAIN) -> Grammar:
    """The rules of a file, and those of other files that they need."""
    return _linked(abnf.document(read_grammar_text(path, reading, abnf.NAME)), reading)


def read_xml(path: FilePath, reading: Reading = PLAIN) -> Grammar:
    """The rules of a file, and those of other files that they need."""
    return _linked(grxml.document(read_grammar_text(path, reading, grxml.NAME)), reading)


def parse_abnf(text: str, name: str, reading: Reading = PLAIN) -> Grammar:
    """`read_abnf` for tidied text. Other files are found as if it were the file `name`."""
    return _linked(abnf.document(grammar_text(text, name, abnf.NAME)), reading)


def parse_xml(text: str, name: str, reading: Reading = PLAIN) -> Grammar:
    """`read_xml` for tidied text. Other files are found as if it were the file `name`."""
    return _linked(grxml.document(grammar_text(text, name, grxml.NAME)), reading)


def _linked(main: Document, reading: Reading) -> Grammar:
    return _Linker(main, partial(_read_either_form, reading=reading)).grammar()


def _read_either_form(path: FilePath, reading: Reading) -> Document:
    if re.match(rb"[^\w#/]*<", files.head_of(path)):  # past any byte-order mark
        return grxml.document(read_grammar_text(path, reading, grxml.NAME))
    return abnf.document(read_grammar_text(path, reading, abnf.NAME))


class _Linker(Linker[Document]):
    def resolve(self, module: Document, name: str, place: Place) -> tuple[Document, str]:
        if name not in module.links:
            return module, name
        uri, media_type = module.links[name]
        location, _, rule = uri.partition("#")
        base = module.meta_base if module.base is None else module.base
        source = self.load(find_grammar(location, [local_path(module.file, location, place, base)], place))
        if media_type in (ABNF_TYPE, XML_TYPE) and media_type != source.media_type:
            cause = f"{source.file} is {source.media_type}, not {media_type}"
            raise FstlmError(cause, place, "correct the media type, or leave it out")
        if source.mode != module.mode:
            cause = f"{source.file} is a {source.mode} grammar, and this is a {module.mode} grammar"
            raise FstlmError(cause, place, "keep each mode in grammars of its own")
        if rule:
            require_public(source, rule, place)
        elif source.root is None:
            raise FstlmError(f"{source.file} declares no root", place, f"name a rule, as in {location}#rule")
        return source, rule or source.root or ""
