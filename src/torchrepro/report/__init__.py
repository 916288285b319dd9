"""Renderers. Each reads only the results model."""
