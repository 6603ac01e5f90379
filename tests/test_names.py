"""A class's name says which class it is, wherever in the project it is read."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in (*ROOT.glob("core/**/*.py"), *ROOT.glob("service/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(str(path.relative_to(ROOT)))
    assert {"Model", "Store"} <= homes.keys()
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
