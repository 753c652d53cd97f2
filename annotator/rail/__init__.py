"""Stages for RAIL pipelines. They need the extra `rail`."""

from annotator.rail.stages import FormulaEstimator, FormulaInformer

__all__ = ["FormulaEstimator", "FormulaInformer"]
