"""Ranks, the sharing of work between them, and checkpoints. Only this package imports mpi4py."""
