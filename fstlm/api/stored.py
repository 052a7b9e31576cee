"""Loading and saving .fstlm files. `text/store` has the format; this has the classes that it can hold."""

from dataclasses import replace
from typing import TYPE_CHECKING

from fstlm.base.errors import FstlmError, Place
from fstlm.ngram.formats.records import is_sound
from fstlm.ngram.model import Model
from fstlm.text import files, store
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.store import Record, checks

if TYPE_CHECKING:
    from fstlm.dialogue.state_model import StateModel
    from fstlm.ngram.classes.class_model import ClassModel
    from fstlm.rescoring.rescorer import Rescorer

_FIELDS_OF_MODEL = {"trie", "log10_probs", "log10_backoffs"}  # a nested model need not name its kind


def read(
    path: FilePath, reading: Reading, thorough: bool = False
) -> "Model | ClassModel | StateModel | Rescorer":
    """What the file holds, with its words respelled as `reading` asks.

    Of a large model only the sizes and the ends of the arrays are checked, unless `thorough`.
    """
    record = store.read_record(path, thorough)
    with store.reporting_damage(path):
        for inner in store.records_in(record):
            if inner.keys() >= _FIELDS_OF_MODEL:
                checks.require(is_sound(Model.from_record(inner), thorough))
        loaded = replace(_restored(record), name=files.name_of(path))
    return loaded.respelled(reading.spoken) if reading.lower or reading.strip_punctuation else loaded


def write(thing: object, path: FilePath) -> None:
    if not isinstance(thing, store.Storable):
        raise FstlmError("a .fstlm file holds a model or a rescorer", Place(files.name_of(path)), "use .fst")
    store.write_record(store.record_of(thing), path)


def _restored(record: Record) -> "Model | ClassModel | StateModel | Rescorer":
    """Only the kind that the file holds is imported, so that a plain model loads quickly."""
    match record["kind"]:
        case "class model":
            from fstlm.ngram.classes.class_model import ClassModel

            return ClassModel.from_record(record)
        case "state model":
            from fstlm.dialogue.state_model import StateModel

            return StateModel.from_record(record)
        case "rescorer":
            from fstlm.rescoring.rescorer import Rescorer

            return Rescorer.from_record(record)
    return store.restore(record, Model)
