"""The ranked table of a survey."""
