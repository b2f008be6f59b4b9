"""The state around the pure scheduler: who is charged where, who waits for room, and who may clone."""
