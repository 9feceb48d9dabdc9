"""Each domain has `TOOLS`, plain functions, and `TASKS`: twelve questions that take one to three calls.

A task is a question and a pattern. It is solved when the final answer holds the pattern, ignoring case.
"""
