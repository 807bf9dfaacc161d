"""Style anchors: what keeps the segments of one task consistent."""
