"""Arguments, files and printing."""
