"""FITS tables, streamed as raw rows."""
