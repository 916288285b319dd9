"""The command `cache`."""
