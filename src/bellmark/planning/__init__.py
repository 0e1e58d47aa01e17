"""Exact values with certificates: of the best policy, and of a given one."""
