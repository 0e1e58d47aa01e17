"""The catalog of ready-made problems, and `load`, which picks a world or a source."""
