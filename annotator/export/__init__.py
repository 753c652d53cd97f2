"""From formulas to text in other languages."""
