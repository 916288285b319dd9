"""Names a failure, and tells whether two are the same or look alike."""
