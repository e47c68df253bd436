"""What a person looks at: plots, the report and the labelling app."""
