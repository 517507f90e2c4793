"""What other tools write, a module for each maker. Each names the source that its layout was taken from."""
