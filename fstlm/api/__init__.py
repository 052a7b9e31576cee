"""The boundary: `load`, `save`, the table of formats, and the way from any source to a named type."""
