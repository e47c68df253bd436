"""Every method that learns. Needs the `train` extra."""
