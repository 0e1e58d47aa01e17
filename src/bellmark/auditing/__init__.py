"""Judging a reward and a model, before anyone trains on them."""
