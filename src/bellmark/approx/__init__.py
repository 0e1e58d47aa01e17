"""Learning with features and networks, on JAX. Only training and acting import JAX itself."""
