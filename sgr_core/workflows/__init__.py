"""Workflows: fixed steps, written in Python or YAML."""
