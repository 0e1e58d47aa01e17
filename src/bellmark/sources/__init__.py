"""Grids, tables, arrays, functions and Gymnasium environments, to and from the model."""
