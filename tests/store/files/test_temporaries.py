from worldbake_pipeline.store.files import disk
from worldbake_pipeline.store.writer import open_for_writing


def test_a_writer_clears_abandoned_temporaries_but_not_a_growths(partial_folder):
    (abandoned := partial_folder / "regions" / f".{'0' * 16}{disk.TEMPORARY}").write_bytes(b"half")
    with disk._replacing(partial_folder / "regions" / "new") as file, open_for_writing(partial_folder):
        file.write(b"whole")
    assert (partial_folder / "regions" / "new").read_bytes() == b"whole" and not abandoned.exists()
