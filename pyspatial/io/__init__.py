"""One module for each file format, its reader beside its writer."""
