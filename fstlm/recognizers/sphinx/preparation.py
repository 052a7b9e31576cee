"""What the recognizer needs besides audio: its acoustic model, and a dictionary trimmed to the searches."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.lexicon import dictionary, pronouncing
from fstlm.lexicon.dictionary import Dictionary, Pronunciations
from fstlm.recognizers.sphinx import workers
from fstlm.recognizers.sphinx.settings import Scale
from fstlm.text import files
from fstlm.text.files import FilePath

_MODEL_FILES = ("mdef", "means", "variances", "transition_matrices")
_SILENCE = "SIL"  # the phone, which every Sphinx model has
_GUESSES = 2  # for a word that no dictionary has
_general_dictionary = cache(dictionary.read)


@dataclass(frozen=True)
class Acoustics:
    """An acoustic model that is known to load, and the dictionaries that go with it."""

    folder: str
    rate: int
    own: Dictionary  # both in the model's phones
    general: Dictionary
    is_english: bool  # whether it has every phone of the general dictionary

    @classmethod
    def load(cls, folder: FilePath | None, own: Dictionary) -> "Acoustics":
        folder = os.fspath(folder or import_extra("pocketsphinx", "pocketsphinx").Config()["hmm"])
        for name in _MODEL_FILES:
            if not os.path.isfile(os.path.join(folder, name)):
                lack = f"has no file named {name}" if os.path.isdir(folder) else "is not a folder"
                raise FstlmError(lack, Place(folder), "give the folder of a Sphinx acoustic model")
            files.note_input(os.path.join(folder, name))
        general = _general_dictionary(dictionary.english_path())
        spellings = {phone: dictionary.phone_spellings(phone) for phone in general.phones | own.phones}
        asked = sorted({one for options in spellings.values() for one in options})
        try:
            with closing(workers.Worker(workers.Setup(folder, os.devnull))) as worker:
                known, rate = worker.call("known_phones", asked), worker.rate
        except workers.Stopped as error:
            raise FstlmError(
                f"PocketSphinx cannot load this acoustic model: {error}", Place(folder)
            ) from error
        # Of a phone's spellings, the first that the model knows is written last.
        phones = {phone: one for phone, options in spellings.items() for one in options[::-1] if one in known}
        for phone, place in own.phones.items():
            if phone not in phones:
                remedy = "use " + " ".join(known) if known else "is the dictionary meant for another model?"
                raise FstlmError(f"the acoustic model has no phone {phone}", place, remedy)
        is_english = general.phones.keys() <= phones.keys()
        return cls(folder, rate, _in_phones(own, phones), _in_phones(general, phones), is_english)

    def scale(self, comparable: bool) -> Scale:
        """Confidence was fitted to the scores of a model with phonetically tied mixtures."""
        settings = Path(self.folder, "feat.params")
        if not (settings.is_file() and re.search(rb"-model\s+ptm", settings.read_bytes())):
            return "unknown"
        return "all senones" if comparable else "active senones"

    def pronounce(
        self, words: Sequence[str], unpronounced: FilePath | None, language: str | None = None
    ) -> Pronunciations:
        """Says which words are guessed or impossible, and lists them all in the file `unpronounced`."""
        pronounced = pronouncing.pronounce(
            words,
            [self.own, self.general],
            language,
            guesses=_GUESSES,
            silence=_SILENCE,
            learn_from=None if self.is_english else self.own,
        )
        if unpronounced is not None:
            files.write(
                unpronounced, (f"{word}\n" for word in sorted(pronounced.guessed + pronounced.missing))
            )
        pronounced.report(all_listed_by="--unpronounced FILE")
        return pronounced.entries


def _in_phones(source: Dictionary, phones: dict[str, str]) -> Dictionary:
    """With each phone renamed, and without the pronunciations that have any other."""
    if all(phones.get(phone) == phone for phone in source.phones):
        return source
    entries: Pronunciations = {}
    for word, variants in source.entries.items():
        for variant in map(str.split, variants):
            if phones.keys() >= set(variant):
                entries.setdefault(word, []).append(" ".join(map(phones.__getitem__, variant)))
    return Dictionary(entries)


def write_dictionary(pronunciations: Pronunciations, folder: Path) -> str:
    path = folder / "words.dict"
    files.write(path, dictionary.lines(pronunciations))
    return str(path)
