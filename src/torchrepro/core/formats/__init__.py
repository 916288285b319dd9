"""The files that users write: repro headers, matrix files and settings."""
