"""What the user asked of `decode`, whichever recognizer serves it."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from fstlm.base.errors import FstlmError, Place
from fstlm.text.files import FilePath
from fstlm.text.turns import Turn

_LONGEST_NAME = 240  # of a lattice's file


@dataclass(frozen=True)
class Options:
    """`fstlm.decode` describes each. None leaves a choice to the recognizer."""

    nbest: int | None = None
    lattices: FilePath | None = None
    lm_weight: float | None = None
    word_bonus: float | None = None
    beam: float | None = None
    min_confidence: float | None = None
    language: str | None = None
    margin: float = 0.0
    frame_seconds: float | None = None
    # PocketSphinx's
    acoustic_model: FilePath | None = None
    confidence: bool = False
    by: Literal["score", "phone"] = "score"
    denoise: bool = True
    unpronounced: FilePath | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("nbest", self.nbest), ("jobs", self.jobs)):
            if count is not None and count < 1:
                raise FstlmError(f"{name} is {count}", remedy="give 1 or more")
        for name, size in (("beam", self.beam), ("length of a frame", self.frame_seconds)):
            if size is not None and not size > 0:
                raise FstlmError(f"the {name} is {size:g}", remedy="give a number above 0")
        if self.lm_weight is not None and not 0 < self.lm_weight <= 100:
            cause = f"the language weight is {self.lm_weight:g}"
            raise FstlmError(cause, remedy="give one above 0, up to 100")
        if self.word_bonus is not None and not abs(self.word_bonus) <= 100:
            raise FstlmError(f"the word bonus is {self.word_bonus:g}", remedy="give one from -100 to 100")
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise FstlmError(
                f"the least confidence is {self.min_confidence:g}", remedy="give one from 0 to 1"
            )
        if self.by not in ("score", "phone"):
            raise FstlmError(f"cannot choose by {self.by}", remedy="give score or phone")
        if math.isnan(self.margin):
            raise FstlmError("the margin is not a number")

    def refuse(self, recognizer: str, *names: str) -> None:
        """Stop if one of these options, which mean nothing to the recognizer, was given."""
        for one in fields(self):
            if one.name in names and getattr(self, one.name) != one.default:
                flag = f"--{one.name.replace('_', '-')}"
                raise FstlmError(f"{flag} does not apply to {recognizer}", remedy="leave it out")

    def lattice_paths(self, turns: Sequence[Turn]) -> list[Path | None]:
        """Where each turn's lattice goes. The folder is made."""
        if self.lattices is None:
            return [None] * len(turns)
        names: dict[str, None] = {}
        for turn in turns:
            name = re.sub(r"^\.", "%2E", quote(str(turn.id), safe=""))  # neither a path nor a hidden file
            if not name or len(name) > _LONGEST_NAME or name in names:
                cause = f"the id {turn.id!r} cannot name a lattice"
                raise FstlmError(cause, turn.place, "give each turn a short id of its own")
            names[name] = None
        try:
            os.makedirs(self.lattices, exist_ok=True)
        except OSError as error:
            cause = f"cannot be made a folder: {str(error.strerror).lower()}"
            raise FstlmError(cause, Place(os.fspath(self.lattices))) from error
        return [Path(self.lattices, f"{name}.slf") for name in names]


def is_sphinx_folder(acoustic_model: str) -> bool:
    """A folder without transformers' config.json. What else it lacks is for PocketSphinx to say."""
    return os.path.isdir(acoustic_model) and not os.path.exists(os.path.join(acoustic_model, "config.json"))
