"""What `lab` and `demo` are made of."""
