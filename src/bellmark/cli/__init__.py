"""The `bellmark` command: a thin door to the Python calls."""
