"""Runs cases: the only way that anything runs."""
