"""Keeps credentials out of all that is shown or stored."""
