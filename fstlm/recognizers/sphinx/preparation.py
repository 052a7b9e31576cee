"""What the recognizer needs besides audio: its acoustic model, and a dictionary trimmed to the searches."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.lexicon import dictionary
from fstlm.lexicon.dictionary import Dictionary, Pronunciations
from fstlm.recognizers.sphinx import workers
from fstlm.text import files
from fstlm.text.files import FilePath

_MODEL_FILES = ("mdef", "means", "variances", "transition_matrices")
_MOST_LISTED = 100
_general_dictionary = cache(dictionary.read)


@dataclass(frozen=True)
class Acoustics:
    """An acoustic model that is known to load, and the dictionaries that go with it."""

    folder: str
    rate: int
    own: Dictionary
    general: Dictionary
    phones: dict[str, str]  # the model's name for each phone of the dictionaries that it has

    @classmethod
    def load(cls, folder: FilePath | None, own: Dictionary) -> "Acoustics":
        defaults = import_extra("pocketsphinx", "pocketsphinx").Config()
        folder = os.fspath(folder or defaults["hmm"])
        for name in _MODEL_FILES:
            if not os.path.isfile(os.path.join(folder, name)):
                lack = f"has no file named {name}" if os.path.isdir(folder) else "is not a folder"
                raise FstlmError(lack, Place(folder), "give the folder of a Sphinx acoustic model")
            files.note_input(os.path.join(folder, name))
        general = _general_dictionary(defaults["dict"])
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
        return cls(folder, rate, own, general, phones)

    def pronounce(self, words: Sequence[str], unpronounced: FilePath | None) -> Pronunciations:
        """Says which words have no pronunciation, and lists them all in the file `unpronounced`."""
        found = dictionary.pronounce(words, self.own, self.general, self.phones)
        missing = [word for word in words if word not in found]
        if unpronounced is not None:
            files.write(unpronounced, (f"{word}\n" for word in missing))
        if missing:
            rest = " ... (--unpronounced FILE lists them all)" if len(missing) > _MOST_LISTED else ""
            progress.note(
                f"{len(missing):,} of {len(words):,} words cannot be recognized until --dictionary gives "
                f"their pronunciation: {' '.join(missing[:_MOST_LISTED])}{rest}"
            )
        return found


def write_dictionary(pronunciations: Pronunciations, folder: Path) -> str:
    path = folder / "words.dict"
    files.write(path, dictionary.lines(pronunciations))
    return str(path)
