"""The forms that a formula can take, and how each is fitted."""
