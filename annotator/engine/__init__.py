"""Running a program, with numpy or as machine code."""
