"""What the adapters for OpenAI Responses, Anthropic Messages and Gemini have in common."""
