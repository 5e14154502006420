"""The rock that all else is cut from: provinces, beds, folds and faults. Heights are in cells."""
