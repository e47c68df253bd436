"""The HTRU-1 methodology: neural nets, SVMs, C5.0 and their ensembles on Lyon's features."""
