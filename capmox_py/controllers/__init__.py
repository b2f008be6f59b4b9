"""One controller for each kind, and what they share. `manager` wires them together."""
