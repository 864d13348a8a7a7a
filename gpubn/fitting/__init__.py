"""From a network and data to a model, and what a model says about other data."""
