"""`FileTools`: reading, searching and changing the files in one folder."""
