"""Applying programs to tables, files and directories."""
