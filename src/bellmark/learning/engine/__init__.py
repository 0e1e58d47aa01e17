"""All the Numba machinery of the loop. Someone who adds a learner never needs to look here."""
