"""Constraint-based learners (Srivastava 2021, chapters 3 and 4), unaware of the device and of the rank count."""
