"""Resolving and installing a build, and a team's project in it, through uv."""
