"""What the loop samples from."""
