"""How one series follows from its causes, its own past, the clock and any hidden factors."""
