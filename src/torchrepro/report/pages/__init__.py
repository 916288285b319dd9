"""What the HTML pages show, worked out for their templates."""
