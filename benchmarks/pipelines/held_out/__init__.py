"""Four pipelines that are kept out of all tuning, and were written without sight of the analysis.

They measure how it does on apps that it has never met. Once a change to the analysis draws on their code, their traces
or their misses, they no longer do.
"""
