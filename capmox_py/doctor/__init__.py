"""The checks of `doctor`, one subject to a file. Each only reads, and yields findings."""
