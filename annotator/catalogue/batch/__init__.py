"""Annotating many files."""
