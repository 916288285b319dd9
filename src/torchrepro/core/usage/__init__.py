"""What a project's code uses of torch, read without running it."""
