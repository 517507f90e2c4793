"""Moved."""

from pyspatial.io.paths import name_numbers as name_numbers
