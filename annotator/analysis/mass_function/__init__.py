"""The stellar mass function."""
