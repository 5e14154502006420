import itertools
import json

import pytest

from worldbake import HeightMap
from worldbake_pipeline.base import documents
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.formats import ascii_grid
from worldbake_pipeline.elevation.projections import read_prj
from worldbake_pipeline.elevation.vectors.readers import read_vectors

PRJ = 'GEOGCS["%s",DATUM["D",SPHEROID["S",6378137,298.3]],PRIMEM["Greenwich",0],UNIT["Degree",0.0174532925199433]]'
LETTERS = bytes(range(0x80, 0x100)).decode("cp1252", "ignore").replace("\xa0", "")
SAVED = {
    "UTF-8": str.encode,
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 LE": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "UTF-16 BE": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
}


@pytest.mark.parametrize("way", SAVED)
def test_one_accented_letter_is_read_right_wherever_it_stands(way):
    for form in ("%s: 1", "file: h%she.png\n", "name: caf%s", "# coding: cp1252\n" + "#" * 5000 + "%s\n"):
        for letter in LETTERS:
            assert documents.decode(SAVED[way](form % letter)) == form % letter


@pytest.mark.parametrize("way", SAVED)
def test_line_ends_become_plain_and_an_empty_file_stays_empty(way):
    assert documents.decode(SAVED[way]("a\r\nb\rc\nd\xa0e")) == "a\nb\nc\nd e"
    assert documents.decode(SAVED[way]("")) == ""


NAMES = {
    "cp1252": ["Höhe", "Málaga", "Côte", "Tromsø", "Città", "Þingvellir", "O\u2019Neil\u2019s", "20 °C"],
    "cp1251": ["Волга", "Эльбрус", "Київ", "Озеро Байкал"],
    "shift_jis": ["富士山", "東京", "さくら川"],
    "cp874": ["แม่น้ำเจ้าพระยา"],
}
NAMES |= {encoding: [*itertools.chain(*NAMES.values()), "Łódź", "🌋"] for encoding in ("utf-8", "utf-8-sig", "utf-16")}


@pytest.mark.parametrize("encoding", NAMES)
def test_a_single_name_is_read_right_in_recipes_geojson_and_prj(tmp_path, encoding):
    for name in NAMES[encoding]:
        for file, text in (("a.toml", f'seed = 7\nname = "{name}"\n'), ("a.yaml", f"seed: 7\nname: {name}\n")):
            (tmp_path / file).write_text(text, encoding)
            assert documents.read(tmp_path / file) == {"seed": 7, "name": name}
        point = {"type": "Point", "coordinates": [10, 20]}
        site = {"type": "Feature", "properties": {"kind": "site", "name": name, "radius": 8}, "geometry": point}
        (tmp_path / "a.geojson").write_text(json.dumps(site, ensure_ascii=False), encoding)
        assert read_vectors(tmp_path / "a.geojson")[0].properties["name"] == name
        (tmp_path / "dem.prj").write_text(PRJ % name, encoding)
        assert read_prj(tmp_path / "dem.asc")[0].startswith(f'GEOGCS["{name}"')


@pytest.mark.parametrize("text", ["a: ~{ab~}", "name: a+AGE-b", "GIF89a: 1", "# coding: latin-1\nname: é"])
def test_utf8_that_resembles_another_encoding_stays_utf8(text):
    assert documents.decode(text.encode()) == text


@pytest.mark.parametrize(("name", "keys"), [("a.toml", "seed = 7"), ("a.yaml", "seed: 7")])
def test_a_comment_in_a_code_page_that_is_misdetected_does_no_harm(tmp_path, name, keys):
    (tmp_path / name).write_bytes(f"# šťastný\n{keys}\n".encode("cp1250"))
    assert documents.read(tmp_path / name) == {"seed": 7}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_an_ascii_grid_with_no_break_spaces_is_decoded_in_pieces(tmp_path, monkeypatch, way, line_end):
    monkeypatch.setattr(ascii_grid, "PIECE", 101)
    text = "ncols 40\nnrows 2\ncellsize 1\n" + " ".join(map(str, range(80)))
    (tmp_path / "a.asc").write_bytes(SAVED[way](text.replace(" ", "\xa0").replace("\n", line_end)))
    assert HeightMap.read(tmp_path / "a.asc").data.reshape(-1).tolist() == list(range(80))


@pytest.mark.parametrize(
    ("text", "cause", "place"),
    [
        ('// an island\n{"seed": 1}', "no comments", "line 1, column 1"),
        ('{\n "seed": 1, /* lucky */\n "size": 64}', "no comments", "line 2, column 13"),
        ('{"seed": 1 # lucky\n}', "no comments", "line 1, column 12"),
        ('{"seed": 1}\n// the end', "no comments", "line 2, column 1"),
        ('{\n "seed": 1,\n}', "no trailing comma", "line 2, column 11"),
        ('{"size": [64, 64, ]}', "no trailing comma", "line 1, column 17"),
        ("{'seed': 1}", "straight double quotes", "line 1, column 2"),
        ('{"file": "a//b,]" "seed": 1}', "Expecting ',' delimiter", "line 1, column 19"),
    ],
)
def test_broken_json_is_explained(text, cause, place):
    with pytest.raises(InputError, match=rf"^a\.json: not valid JSON: .*{cause}.*\(at {place}\)$"):
        documents.parse(text, ".json", "a.json")
