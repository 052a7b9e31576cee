"""What the verbs have to say, as a build passes it on: once, and in the recipe's terms."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from fstlm.base import progress
from fstlm.base.errors import FstlmError

_AS_KEYS = {
    r"--(lower|strip-punctuation)\b": r"\1 = true",
    r"--encoding ([\w-]+)": r'encoding = "\1"',
    r"--(dictionary|acoustic-model|depth|rule|language|words)\b": r"the recipe's \1",
    r"--list\b": "the recipe's lists",
    r"(strip|acoustic)-(punctuation|model)": r"\1_\2",
    r" \(--unpronounced [^)]*\)|, or use --from text": "",
}


@contextmanager
def relayed() -> Iterator[None]:
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        record.msg, before = _with_keys(record.msg), len(said)
        said.add(record.msg)
        return len(said) > before

    try:
        with _filtered(is_new):
            yield
    except FstlmError as error:
        raise FstlmError(error.cause, error.place, _with_keys(error.remedy)) from error.__cause__


def withheld() -> AbstractContextManager[None]:
    """For trials, whose notes would speak of models that are thrown away."""
    return _filtered(lambda _: False)


@contextmanager
def _filtered(passes: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    progress.log.filters.insert(0, passes)
    try:
        yield
    finally:
        progress.log.removeFilter(passes)


def _with_keys(message: str) -> str:
    for option, key in _AS_KEYS.items():
        message = re.sub(option, key, message)
    return message
