"""conda's packages, the user's programs that solve and install them, and activation."""
