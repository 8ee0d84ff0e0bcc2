"""One fitted transform, from a panel to series that can be compared."""
