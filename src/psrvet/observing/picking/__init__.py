"""From what the search programs write to the folds that are worth making."""
