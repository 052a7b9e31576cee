"""`<unk>` in the networks of recognizers that refuse any word that is not in their dictionary."""

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.network import Network
from fstlm.wfst.operations.basic import has_path


def without_unknown(network: Network, path: FilePath, format_name: str) -> Network:
    """Without the arcs for wildcards and unknown words. `format_name` is such as "an FSG"."""
    kept = network.words != UNKNOWN
    if kept.all():
        return network
    if not has_path(network, kept):
        cause = f"every sentence needs a wildcard, which {format_name} cannot hold"
        raise FstlmError(cause, Place(network.name), "fill it with --list, or with fstlm combine")
    progress.note(
        f"{files.name_of(path)}: {format_name} cannot hold <unk>, so the arcs for any word are left out "
        f"({len(kept) - kept.sum():,} of {len(kept):,})"
    )
    return network.with_arcs(kept)
