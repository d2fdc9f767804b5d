"""Fits the analysis to labelled runs, and measures it on sources that the fit left out."""
