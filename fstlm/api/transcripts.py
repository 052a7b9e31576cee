"""Transcripts with utterance ids, as the text of their sentences."""

from fstlm.rescoring.formats.scored_files import ResultsFile, read_together
from fstlm.rescoring.pairing import first_text
from fstlm.text import files
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading


def read(path: FilePath, format: str, reading: Reading) -> Text:
    """Each utterance as `wer` reads it, without its id. Of sclite's alternatives, the first is taken."""
    (transcript,) = read_together([ResultsFile(path, format, reading)])
    return Text([str(first_text(turn)) for turn in transcript.turns], reading, label=files.name_of(path))
