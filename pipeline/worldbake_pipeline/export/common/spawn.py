from worldbake_pipeline.store.reading.spawn import find_spawn

__all__ = ["find_spawn"]
