"""Results as people read them. Computes no figure that a result lacks."""
