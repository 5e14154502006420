"""Publishing a growth, and dropping the revisions of earlier ones.

A world may grow thousands of times, and each manifest lists all of its regions. A revision between two growths holds
nothing that the next one lacks, so only the latest few are kept, for clients that are catching up. A manifest's
`growths` lists them, and then the last growth, which stays for good if anything else follows it.
"""

from pathlib import Path

from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.locks import delete_unless_leased
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.format.manifest_files import revision_path
from worldbake_pipeline.store.history.compaction import log_failure
from worldbake_pipeline.store.history.pruning import drop_superseded
from worldbake_pipeline.store.history.publishing import last_number, publish

KEPT_GROWTHS = 16  # at least. As many again are dropped together, since finding their files takes a while.


def publish_grown(folder: Path, before: Manifest, grown: Manifest) -> Manifest:
    """Publish `grown` after the current revision, `before`. Needs the writer's lock."""
    if not grown.land:  # version 1 has no such field
        return publish(folder, grown.copy_with(None, growths=()), always=True)
    earlier = before.growths if before.revision in before.growths else before.growths[:-1]
    listed = [number for number in earlier if files.exists(revision_path(folder, number))]
    published = publish(folder, grown.copy_with(None, growths=(*listed, last_number(folder) + 1)), always=True)
    if len(published.growths) >= 2 * KEPT_GROWTHS:
        with log_failure(folder, "dropping earlier growths"):
            for number in published.growths[:-KEPT_GROWTHS]:  # one that a reader has stays listed, for the next time
                delete_unless_leased(revision_path(folder, number))
            drop_superseded(folder)
    return published
