"""A module or a profile for each layout, and the table of them."""
