"""The accuracy gate: every figure on the hard plant meets its floor."""

import pytest

from tests.accuracy.figures import SUITES


@pytest.mark.parametrize("name", SUITES)
def test_every_floor_is_met(name):
    assert [figure for figure in SUITES[name]() if not figure.met] == []
