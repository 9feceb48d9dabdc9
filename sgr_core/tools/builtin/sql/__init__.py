"""`SqlTools`: looking at a database and querying it."""
