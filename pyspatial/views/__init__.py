"""Clouds and previews of a dataset."""
