"""Formats that astropy reads and writes whole, up to a limit of size."""
