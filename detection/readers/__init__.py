"""Readers that cost more than words and values do."""
