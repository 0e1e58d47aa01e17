"""Arms and seeds: scheduling, scoring against the optimum, and statistics. Prints nothing."""
