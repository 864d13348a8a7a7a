"""Module networks after Segal et al. (2005), with the cache and the sharing of work of Liu et al. (2005)."""
