"""What `sgr check` and `sgr explain` report."""
