"""Cross-validates a job's candidates, chooses the best, and says how sure the choice is."""
