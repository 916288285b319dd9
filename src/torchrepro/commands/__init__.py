"""One module for each command. Each takes a frozen request and returns `Results`."""
