"""The settings: their names, types and defaults. A docstring here is what editors and the manual show."""
