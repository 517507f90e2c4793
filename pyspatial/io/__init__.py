"""Bytes to arrays and back. Nothing here knows what the numbers mean."""
