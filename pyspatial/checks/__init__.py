"""What `check` compares, a file for each."""
