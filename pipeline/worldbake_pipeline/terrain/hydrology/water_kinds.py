"""The values of the `water_kind` layer."""

DRY, SEA, LAKE, RIVER, OTHER = range(5)
