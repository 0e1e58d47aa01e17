"""The command line: a thin layer, in which each command makes one Python call."""
