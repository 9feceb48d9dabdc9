"""The built-in tools and toolsets, a file or folder for each."""
