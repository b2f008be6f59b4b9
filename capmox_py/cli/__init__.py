"""One file for each command. Those files import little at the top, so that `--help` and completion answer at once."""
