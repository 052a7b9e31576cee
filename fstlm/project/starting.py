"""`init`: a small project to start from."""

import os
from pathlib import Path

from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath


def init(folder: FilePath = ".") -> Path:
    """Write the starter project and return the path of its recipe. If one file is in the way, write none.

    Args:
        folder: Where to put it. It is made if need be.

    Example:
        >>> fstlm.init("starter").as_posix()
        'starter/recipe.toml'
    """
    starter = Path(__file__).with_name("starter")
    copies = {Path(folder) / original.name: original for original in sorted(starter.iterdir())}
    if taken := next(filter(os.path.lexists, copies), None):
        raise FstlmError("exists already, and is not replaced", Place(str(taken)), "name a new folder")
    for path, original in copies.items():
        files.write(path, [original.read_bytes()])
    return Path(folder) / "recipe.toml"
