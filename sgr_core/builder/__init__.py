"""From a definition to a runnable agent: resolving its settings, and loading the code that it names."""
