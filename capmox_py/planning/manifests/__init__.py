"""Reads the files that people write, and says of each mistake where it is."""
