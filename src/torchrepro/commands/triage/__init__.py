"""The command `triage`."""
