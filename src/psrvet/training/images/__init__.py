"""The methods of Guo et al. that learn from pictures of the two panels, and their experiments."""
