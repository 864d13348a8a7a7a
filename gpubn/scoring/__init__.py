"""Score-based learners: hill climbing, tabu search and MMHC, unaware of the device and of the rank count."""
