"""Stereo + IMU sequences, from a recording to a SLAM run."""
