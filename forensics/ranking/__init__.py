"""Ranks the steps of a run that went wrong, by a conditional logit over the clues about each."""
