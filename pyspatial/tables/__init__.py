"""Datasets as polars tables, and joins on time."""
