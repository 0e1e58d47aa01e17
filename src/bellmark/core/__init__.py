"""Errors, progress, statistics and the compiler's plumbing. Knows nothing of decision problems."""
