"""A model's tokenizer files, fetched by the model's name on the Hugging Face Hub."""

import os
import re
from pathlib import Path

from fstlm.base.errors import FstlmError, Place, import_extra

# In the order in which a folder is searched.
TOKEN_FILES = (
    "tokenizer.json", "vocab.json", "tokens.txt", "tokenizer.model", "bpe.model", "spiece.model",
    "sentencepiece.bpe.model", "units.txt", "vocab.txt",
)  # fmt: skip
SETTINGS_FILES = (
    "config.json", "tokenizer_config.json", "added_tokens.json", "special_tokens_map.json", "merges.txt",
    "preprocessor_config.json",
)  # fmt: skip


def is_model_name(source: str) -> bool:
    """Whether this reads as `owner/model`, and not as a mistyped path, for which no connection is opened."""
    return (
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII) is not None
        and not source.lower().endswith((".json", ".txt", ".model", ".vocab", ".gz"))
        and not os.path.exists(source.partition("/")[0])
    )


def fetch_tokenizer(name: str) -> Path:
    """The folder of the Hub's cache that holds the model's tokenizer. No weights and no code are fetched."""
    hub = import_extra("huggingface_hub", "tokens")
    errors, place = import_extra("huggingface_hub.errors", "tokens"), Place(name)
    try:
        with import_extra("huggingface_hub.utils", "tokens").disable_progress_bars():
            return Path(hub.snapshot_download(name, allow_patterns=[*TOKEN_FILES, *SETTINGS_FILES]))
    except Exception as error:  # which errors mean "no network" depends on the library's HTTP client
        refusal = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        status = getattr(getattr(refusal, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            cause = "is no file or folder, and the Hugging Face Hub gives no model of this name"
            raise FstlmError(cause, place, "check the name, and log in if the model is private") from error
        cause = "is no file or folder, and the Hugging Face Hub cannot be reached to fetch it"
        raise FstlmError(cause, place, "connect to the network, or give the model's folder") from error
