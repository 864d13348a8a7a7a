"""Choosing genes by rank products and random forests (Mitchell et al. 2014)."""
