"""Reads whatever was sent as one run: steps, what each knew, and the data flow between them."""
