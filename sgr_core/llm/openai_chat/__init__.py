"""The adapter for OpenAI's chat completions API, and for the servers that imitate it."""
