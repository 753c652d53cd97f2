"""Jinja layouts of the exports and the report."""
