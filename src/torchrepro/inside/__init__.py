"""All that runs inside a build: standard library only, on any Python that torch supports."""
