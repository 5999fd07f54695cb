"""A saved model: its files, the checks on its input, and scoring."""
