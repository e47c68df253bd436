"""Every method that learns, and experiments on models. Most of it needs the `train` extra."""
