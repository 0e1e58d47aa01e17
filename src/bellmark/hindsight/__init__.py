"""Learn a policy from logs, and say whether the logs prove anything about it."""
