"""Plain values and the messages that cross the sandbox boundary."""
