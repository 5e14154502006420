"""Vector files, as GIS programs and OpenStreetMap's tools write them, and placing their shapes on a world."""
