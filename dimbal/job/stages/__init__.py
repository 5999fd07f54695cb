"""What one attempt at a run does, from reading the data to writing the manifest."""
