"""The immutable, validated decision problem, with its labels, policies and graph structure."""
