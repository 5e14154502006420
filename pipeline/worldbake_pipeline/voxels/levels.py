"""The values of `water_meta`: 0 is no fluid, and 1 to 7 are flowing levels."""

FALLING, SOURCE = 7, 8
