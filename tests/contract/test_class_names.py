"""One word, one thing: no two classes of the source have the same name."""

import ast
from collections import defaultdict

from tests.support import ROOT


def test_no_class_name_is_defined_twice():
    homes = defaultdict(list)
    for path in (
        path for folder in ("worldbake", "api", "flows", "pipeline") for path in (ROOT / folder).rglob("*.py")
    ):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path.relative_to(ROOT).as_posix())
    assert "World" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
