"""People's labels: how they are kept, tied to folds, exchanged and read."""
