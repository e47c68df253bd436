"""Tables: each column declared once, the one loader, and the writers."""
