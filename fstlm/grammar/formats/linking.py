"""From a file and the files that it refers to, to one grammar."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import unquote

from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.grammar.building import Names
from fstlm.grammar.formats.scanning import Module
from fstlm.grammar.tree import Expression, Grammar, Reference, Rule, rewrite, walk
from fstlm.text import files
from fstlm.text.files import FilePath

Parsed = TypeVar("Parsed", bound=Module)

_EXTENSIONS = (".gram", ".jsgf", ".abnf", ".grxml", ".gsl", ".grammar")
_HEADER = rb"\A\W*?(?:#JSGF|#ABNF|;GSL)|\A[^\w<]*<(?:[?!][\s\S]*<)?(?:\w+:)?grammar\s"


def find_grammar(what: str, candidates: list[Path], place: Place) -> Path:
    """The first candidate that exists.

    It must be a grammar by its extension or its header, so that no other file's text is ever shown.
    """
    found = next((path for path in candidates if files.is_file(path)), None)
    if found is None:
        searched = ", ".join(dict.fromkeys(map(str, candidates)))
        raise FstlmError(f"cannot find {what}", place, f"looked for {searched}")
    named = files.extension(found.resolve()) in _EXTENSIONS
    if not named and not re.search(_HEADER, files.head_of(found).replace(b"\0", b"")):
        remedy = f"give it its format's header, or one of the extensions {' '.join(_EXTENSIONS)}"
        raise FstlmError(f"{found} is not a grammar file", place, remedy)
    return found


def local_path(referring_file: str, uri: str, place: Place, base: str = "") -> Path:
    """The file that a URI names. Any other kind of address is refused."""
    is_relative = not re.match(r"/|[a-zA-Z][\w+.-]*:", uri)
    if is_relative:
        uri = base[: base.rfind("/") + 1] + uri
    uri = re.sub(r"(?i)^file:(?://(?:localhost)?(?=/))?", "", uri)
    has_host_or_scheme = re.match(r"//|[a-zA-Z][\w+.-]+:", uri)  # one letter is a Windows drive
    if has_host_or_scheme:
        remedy = "nothing is fetched: save the grammar as a file, and refer to that"
        raise FstlmError(f"{uri} is not a local file", place, remedy)
    return Path(referring_file).parent / unquote(uri)


def require_rule(module: Module, name: str, place: Place) -> None:
    if name not in module.rules:
        raise FstlmError(f"{module.file} has no rule {name}", place, did_you_mean(name, module.rules))


def require_public(module: Module, name: str, place: Place) -> None:
    require_rule(module, name, place)
    if not module.rules[name].public:
        raise FstlmError(f"the rule {name} of {module.file} is private", place, "declare it public there")


class Linker(Generic[Parsed]):
    """Reads each file once, and joins the main file's rules with those of the others that they need.

    A format with references between files overrides `resolve`.
    """

    def __init__(self, main: Parsed, read: Callable[[FilePath], Parsed]) -> None:
        self.main, self._read = main, read
        self._modules = {os.path.realpath(main.file): main}
        self._names = Names([*self.main.rules, *self.main.referred])
        self._final_names: dict[tuple[Parsed, str], str] = {}  # of the rules from other files, and helpers
        self._pending: list[tuple[Parsed, str]] = []  # those of them that are named and not yet copied

    def resolve(self, module: Parsed, name: str, place: Place) -> tuple[Parsed, str]:
        """The file and the rule meant by a name that `module` uses and does not define."""
        return module, name

    def load(self, path: Path) -> Parsed:
        if (key := os.path.realpath(path)) not in self._modules:
            self._modules[key] = self._read(os.path.normpath(path))
        return self._modules[key]

    def grammar(self) -> Grammar:
        """The main file's rules keep their names. One from another file is private, and named `file.rule`."""
        main = self.main
        if not main.rules:
            raise FstlmError("the grammar has no rules", Place(main.file), "define at least one")
        rules = dict(main.rules)
        if not main.referred <= main.rules.keys() or main.helpers:
            rules = {name: self._linked(main, rule) for name, rule in rules.items()}
        while self._pending:
            module, name = self._pending.pop()
            if rule := module.rules.get(name) or module.helpers.get(name):
                rules[self._final_names[module, name]] = replace(self._linked(module, rule), public=False)
        modules = list(self._modules.values())
        return Grammar(
            rules,
            self._roots(rules),
            main.file,
            main.language,
            remarks=tuple(remark for module in modules for remark in module.remarks),
            sources=tuple(file for module in modules for file in (module.file, *module.included))[1:],
        )

    def _linked(self, module: Parsed, rule: Rule) -> Rule:
        return replace(rule, body=rewrite(rule.body, partial(self._renamed, module)))

    def _renamed(self, module: Parsed, part: Expression) -> Expression:
        """A reference of `module` under its name in the whole grammar."""
        if not isinstance(part, Reference):
            return part
        name = part.name
        if name not in module.rules and name not in module.helpers:
            module, name = self.resolve(module, name, part.place or Place(module.file))
        if module is self.main and name not in module.helpers:
            return Reference(name, part.place)
        if (module, name) not in self._final_names:
            prefix = "" if module is self.main else Path(module.file).name.partition(".")[0] + "."
            self._final_names[module, name] = self._names.new(prefix + name.strip("<>"))
            self._pending.append((module, name))
        return Reference(self._final_names[module, name], part.place)

    def _roots(self, rules: dict[str, Rule]) -> tuple[str, ...]:
        """The declared root; or else the public rules, the rules that no other uses, or the first."""
        own = self.main.rules
        if self.main.root is not None:
            return (self.main.root,)
        if public := tuple(name for name, rule in own.items() if rule.public):
            return public
        used = {
            part.name
            for name, rule in rules.items()
            for part in walk(rule.body)
            if isinstance(part, Reference) and part.name != name
        }
        return tuple(name for name in own if name not in used) or (next(iter(own)),)
