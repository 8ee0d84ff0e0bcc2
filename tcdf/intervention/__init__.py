"""What would follow from a change: along one edge, and through the whole graph."""
