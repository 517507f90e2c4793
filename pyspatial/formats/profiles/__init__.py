"""Datasets that a profile describes. The profiles of known layouts are in `built_in/`."""
