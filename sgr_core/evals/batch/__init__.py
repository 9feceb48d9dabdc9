"""`sgr batch`: a run for each row of a file."""
