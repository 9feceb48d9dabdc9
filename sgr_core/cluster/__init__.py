"""Runs on many machines: Postgres holds them, and Temporal hands them to workers."""
