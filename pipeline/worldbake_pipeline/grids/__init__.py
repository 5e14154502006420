"""Arrays over cells, with no knowledge of worlds: windows, resampling, noise and flow routing."""
