"""Score-based search: hill climbing and tabu search over DAGs."""
