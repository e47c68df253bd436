"""What search programs write, before anything is folded."""
