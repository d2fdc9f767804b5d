"""What the healthy runs of each component look like, kept as hashes and counts, with none of their text."""
