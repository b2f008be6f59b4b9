"""The state around the pure scheduler: requests from objects, promised room, the line, VMIDs and turns to clone."""
