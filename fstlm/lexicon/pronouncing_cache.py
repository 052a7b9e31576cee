"""Joint-sequence models, kept in the user's cache folder so that each is learned once.

A file is named by a digest of the entries, the settings and the code that made it, and verified when read.
So a stale or damaged one is never used. Without a usable folder, the model is learned each time.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fstlm.base import progress
from fstlm.base.errors import FstlmError
from fstlm.lexicon import pronouncing_alignment, pronouncing_model
from fstlm.lexicon.pronouncing_alignment import Entry
from fstlm.ngram.formats.records import is_sound
from fstlm.ngram.model import Model
from fstlm.text import files, store

LEAST_ENTRIES = 10_000  # a smaller dictionary is learned in a moment, and may well be someone's private names
MOST_FILES = 4  # those that were used last; CMU's dictionary makes one of 40 MB


def model_of(entries: Sequence[Entry]) -> Model:
    """What `pronouncing_model.learn` returns."""
    if len(entries) < LEAST_ENTRIES:
        return pronouncing_model.learn(entries)
    from platformdirs import user_cache_path

    path = user_cache_path("fstlm") / "pronouncing" / f"{_digest(entries)}.fstlm"
    with files.unguarded():  # the cache is neither an input nor an output of the command
        if model := _read(path):
            return model
        with progress.task("learning pronunciations"):
            model = pronouncing_model.learn(entries)
        with suppress(FstlmError, OSError):
            _write(model, path)
    return model


def _digest(entries: Sequence[Entry]) -> str:
    digest = hashlib.sha256("\n".join(map("\t".join, entries)).encode(errors="replace"))
    for module in (pronouncing_alignment, pronouncing_model):
        digest.update(Path(str(module.__file__)).read_bytes())
    return digest.hexdigest()[:32]


def _read(path: Path) -> Model | None:
    with suppress(FstlmError), store.reporting_damage(path):
        model = store.restore(store.read_record(path, thorough=True), Model)
        if is_sound(model, False):
            with suppress(OSError):
                path.touch()
            return model
    return None


def _write(model: Model, path: Path) -> None:
    """The folder is its owner's alone, since a model gives away the words that it was learned from."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    store.write_record(store.record_of(model), path)
    for old in sorted(path.parent.glob("*.fstlm"), key=lambda one: -one.stat().st_mtime)[MOST_FILES:]:
        old.unlink()
