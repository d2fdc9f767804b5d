"""Was what the step was given preserved?"""
