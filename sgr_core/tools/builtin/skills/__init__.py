"""Agent Skills: folders with a `SKILL.md`, which a model loads when it needs them."""
