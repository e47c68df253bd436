"""Pure array maths on folds."""
