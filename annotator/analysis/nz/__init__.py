"""Redshift distributions of tomographic bins."""
