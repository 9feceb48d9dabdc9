"""The adapter for OpenAI's Responses API. It is stateless: every request holds the whole conversation."""
