"""Each domain is a module with `TOOLS`, and a file of twelve eval cases that take one to three calls."""
