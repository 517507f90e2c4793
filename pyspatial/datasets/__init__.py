"""Datasets in the canonical conventions: profiles, `open_dataset` and the `scan_*` tables."""
