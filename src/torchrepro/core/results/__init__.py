"""What ran and what it did, as a results file holds it."""
