"""Programs as machine code, made by LLVM."""
