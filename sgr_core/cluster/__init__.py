"""Executes runs on many machines: Postgres stores them, and Temporal assigns them to workers.

Temporal assigns one segment at a time: the part of a run from a start or resume to its next stop. A segment is
identified by the run's id and by how often the run has stopped before it (the journal's `halts` column).
"""
