"""Profiles, and the files that they point to. Those of known layouts are in `built_in/`."""
