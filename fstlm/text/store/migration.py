"""The format's version, and the steps that bring an older file's record up to it.

Every `from_record` knows only the current version. To change what a record holds, raise VERSION, add a step
here that leaves an old file's answers as they were, and add a file of each kind to tests/verbs/stored/.
"""

from collections.abc import Callable

from fstlm.text.store.kinds import Record, records_in

VERSION = 2


def upgrade(record: Record, version: int) -> None:
    """Change in place a whole file's record, written by this version, to the current one."""
    for older in range(version, VERSION):
        _STEPS[older](record)


def _from_version_1(record: Record) -> None:
    """In version 2, words of a vocabulary may share a hash. A version-1 vocabulary is valid as it stands.

    A rescorer now stores its tuned constants. These are the ones that version 1 had built in.
    """
    for held in list(records_in(record)):
        if held.get("kind") == "rescorer":
            held["settings"] = {"contenders": 12, "shown": 10}
            for part, settings in _RESCORER_SETTINGS_1.items():
                if held[part] is not None:
                    held[part]["settings"] = settings


_RESCORER_SETTINGS_1 = {
    "confusions": {
        "longest_heard": 3,
        "longest_said": 4,
        "least_posterior": 2e-3,
        "least_odds": 2e-4,
        "rules_per_pattern": 12,
        "prior_count": 0.2,
        "weight_anywhere": 0.025,
        "weight_one_side": 0.05,
        "weight_both_sides": 0.15,
        "weight_in_state": 0.3,
        "most_edits": 3,
        "edits_per_hypothesis": 30,
        "beam": 60,
        "least_share": 1e-4,
        "most_new": 80,
        "share_floor": 1e-7,
    },
    "evidence": {
        "trust": 4.0,
        "most_words": 512,
        "least_word_count": 2,
        "most_cues": 8192,
        "least_cue_count": 3,
        "unheard_share": 0.4,
        "penalty": 0.3,
        "passes": 5,
        "batches": 12,
        "step": 0.4,
        "first_squares": 0.1,
    },
}


_STEPS: dict[int, Callable[[Record], None]] = {1: _from_version_1}
