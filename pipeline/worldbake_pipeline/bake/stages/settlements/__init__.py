"""Towns and roads: the stages that plan them for the whole map, and the pieces that regions ask for."""
