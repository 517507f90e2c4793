"""The conventions and calibration under which streams agree."""
