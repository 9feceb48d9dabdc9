"""One run's steps: model calls, tool calls and limits."""
