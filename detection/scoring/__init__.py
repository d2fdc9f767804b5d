"""The one scorer: what each observation is worth, a run's health, and how suspicious it is."""
