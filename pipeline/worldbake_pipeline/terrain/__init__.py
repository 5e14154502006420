"""The shape of the land and its water: large forms, erosion, drainage, ground cover and drawn features."""
