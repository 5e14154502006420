"""What the exports for game engines share: maps in tiles, scenery, lines and importers."""
