"""Reports as offline pages."""
