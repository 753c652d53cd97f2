"""The formula: its language, its steps and its file."""
