"""One compiled loop, and the update rules, exploration and environments that plug into it."""
