"""Where wheels come from: sources, mirrors and what they list."""
