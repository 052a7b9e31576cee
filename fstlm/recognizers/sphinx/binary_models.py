"""Sphinx's binary n-gram models. PocketSphinx turns the older DMP into a trie, which fstlm reads."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.ngram.formats import sphinx
from fstlm.ngram.model import Model
from fstlm.recognizers.sphinx import workers
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading

_DMP_MAGIC = b"Darpa Trigram LM\0"  # after its length, as four bytes


def read(path: FilePath, reading: Reading) -> Model:
    """A model in either format. Only DMP needs PocketSphinx."""
    data, name = files.read_bytes(path), files.name_of(path)
    return sphinx.parse(_as_trie(data, name) if data.startswith(_DMP_MAGIC, 4) else data, name, reading)


def _as_trie(dmp: bytes, name: str) -> bytes:
    """In a process of its own, since PocketSphinx trusts the sizes in a file."""
    setup = workers.Setup(import_extra("pocketsphinx", "pocketsphinx").Config()["hmm"], os.devnull)
    with tempfile.TemporaryDirectory(prefix="fstlm-") as folder, closing(workers.Worker(setup)) as worker:
        source, target = Path(folder, "model.dmp"), Path(folder, "model.lm.bin")
        source.write_bytes(dmp)
        try:
            worker.call("convert_model", str(source), str(target))
        except workers.Stopped as error:
            cause = f"PocketSphinx cannot read this DMP model: {error}"
            raise FstlmError(cause, Place(name), "get a whole copy") from error
        return target.read_bytes()
