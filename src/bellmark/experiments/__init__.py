"""Arms by seeds: scheduling, scoring against the optimum, and statistics."""
