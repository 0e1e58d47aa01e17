"""Runs on disk: a JSON manifest and Parquet tables."""
