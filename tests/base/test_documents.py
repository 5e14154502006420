import pytest

from worldbake_pipeline.base import documents
from worldbake_pipeline.base.errors import InputError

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


@pytest.mark.parametrize(("name", "keys"), [("a.toml", "seed = 7"), ("a.yaml", "seed: 7")])
@pytest.mark.parametrize(("comment", "encoding"), [("山、川。", "shift_jis"), ("šťastný", "cp1250")])
def test_a_comment_in_another_code_page_does_no_harm(tmp_path, name, keys, comment, encoding):
    (tmp_path / name).write_bytes(f"# {comment}\n{keys}\n".encode(encoding))
    assert documents.read(tmp_path / name) == {"seed": 7}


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
