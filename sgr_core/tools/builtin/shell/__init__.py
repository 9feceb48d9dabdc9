"""`ShellTool`: running commands in a sandbox."""
