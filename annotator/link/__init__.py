"""Joining formulas to a table's columns, as one program."""
