"""What can be done to a recorded VM without its machine's spec: prove it, follow its tasks, and delete it."""
