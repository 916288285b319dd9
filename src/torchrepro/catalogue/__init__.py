"""What can be run: repros with their evidence, the user's settings, and the builds selected."""
