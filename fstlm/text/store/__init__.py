"""The .fstlm file. docs/architecture.md describes the format.

container   the bytes: header, arrays and checksums, to and from a record
migration   the format's version, and the steps that bring an older record up to it
kinds       objects to and from records, by the `kind` that each class declares
checks      what a `from_record` calls to see that a record's parts fit together
"""

from fstlm.text.store.container import MAGIC, read_record, reporting_damage, write_record
from fstlm.text.store.kinds import Record, Storable, record_of, records_in, restore
from fstlm.text.store.migration import VERSION

__all__ = [
    "MAGIC",
    "VERSION",
    "Record",
    "Storable",
    "read_record",
    "record_of",
    "records_in",
    "reporting_damage",
    "restore",
    "write_record",
]
