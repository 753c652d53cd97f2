"""The formula: its steps, its file and its evaluation."""
