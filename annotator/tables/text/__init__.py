"""CSV, TSV and whitespace text."""
