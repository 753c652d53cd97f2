"""The built-in formula files."""
