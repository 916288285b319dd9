"""Starts, watches and ends process trees."""
