"""A world's revisions: the edit log, compaction, rollback, pruning and recovery."""
