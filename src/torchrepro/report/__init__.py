"""Lays out a view for the terminal, Markdown, JUnit and HTML. It knows no command."""
