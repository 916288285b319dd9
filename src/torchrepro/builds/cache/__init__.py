"""The installed builds on disk, and the locks that let runs share them."""
