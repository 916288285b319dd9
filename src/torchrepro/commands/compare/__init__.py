"""`compare`: the lines of a job that give other numbers, or get slower, on another build."""
