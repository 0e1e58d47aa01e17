"""Figures. Each is one function that draws on the Matplotlib axes which it is given."""
