"""Reading what the command prints."""


def advised(done, verb):
    """The command that was printed for the user to type."""
    return next(line.partition("sgr ")[2].split() for line in done.splitlines() if f"sgr runs {verb}" in line)
