"""Programs as machine code, made by numba."""
