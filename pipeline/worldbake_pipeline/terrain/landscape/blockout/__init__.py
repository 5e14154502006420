"""Growing a landscape from a blockout: a crude elevation file of terraces, boxes and cones."""
