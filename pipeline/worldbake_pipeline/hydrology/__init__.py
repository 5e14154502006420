"""Where water goes and where it stands: drainage, lakes and rivers."""
