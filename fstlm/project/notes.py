"""What the verbs have to say, as a build passes it on: once, and in the recipe's terms."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from fstlm.base import progress
from fstlm.base.errors import FstlmError

_REWORDED = {
    r"--lower\b": "lower = true",
    r"--strip-punctuation\b": "strip_punctuation = true",
    r"--encoding ([\w-]+)": r'encoding = "\1"',
    r"--depth (\d+)": r"depth = \1",
    r"a larger --size": "a larger size",
    r"--(dictionary|depth|rule|language|words|tokens)\b": r"the recipe's \1",
    r"--acoustic-model\b": "the recipe's acoustic_model",
    r"--list\b( \S+=FILE)?": "the recipe's lists",
    r"--vocab\b": "the recipe's corpus_words",
    r" \(--unpronounced [^)]*\)|, or use --from text": "",
    r"^.*\.fstlm-cache.[0-9a-f]+(\.draft)?.": "",  # a file goes by the name that it will have
}


@contextmanager
def relayed() -> Iterator[None]:
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        record.msg, before = _reworded(record.msg), len(said)
        said.add(record.msg)
        return len(said) > before

    try:
        with _filtered(is_new):
            yield
    except FstlmError as error:
        place = error.place and error.place._replace(file=_reworded(error.place.file))
        raise FstlmError(error.cause, place, _reworded(error.remedy)) from error.__cause__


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


def _reworded(message: str) -> str:
    for pattern, wording in _REWORDED.items():
        message = re.sub(pattern, wording, message)
    return message
