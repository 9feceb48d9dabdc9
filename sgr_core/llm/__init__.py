"""The wire to a model: endpoints and their quirks, schemas, streamed replies, faults, and a local server."""
