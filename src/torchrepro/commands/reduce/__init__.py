"""The command `reduce`."""
