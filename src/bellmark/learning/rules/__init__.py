"""The learners. Every class here that has a `name` of its own is found by the registry."""
