"""Rival ways to read the same stored numbers, and how well each fits the data."""
