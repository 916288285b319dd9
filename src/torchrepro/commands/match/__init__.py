"""The command `match`."""
