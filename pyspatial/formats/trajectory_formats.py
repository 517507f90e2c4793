"""Moved."""

from pyspatial.formats.format import Located as Located
from pyspatial.formats.trajectories import locate_trajectory as locate_trajectory
