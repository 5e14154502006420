"""Local reshaping: the stage that makes the patches, and the readers that lay them over the land."""
