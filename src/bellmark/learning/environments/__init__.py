"""What the loop samples from. Each has `reset()`, `step(step)` and `truncated()`."""
