"""Interpreters, indexes, installs and the cache that holds them."""
