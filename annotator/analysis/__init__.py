"""Scores, the mock survey, the mass function and plots."""
