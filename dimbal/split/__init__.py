"""Which rows train and which are held out. A split is a label on each row, never a copy."""
