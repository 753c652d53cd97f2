"""Mock surveys with known truth."""

from annotator.analysis.mock.catalogue import mock_catalogue

__all__ = ["mock_catalogue"]
