"""What the commands found, as tables and as JSON."""
