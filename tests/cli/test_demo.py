from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["model.dw", "prices-past.csv"])
def test_the_demo_replaces_no_file_but_its_own(run, name):
    Path(name).write_text("mine")
    status, _, err = run("demo --out .")
    assert status == 2 and f"{name} exists" in err and Path(name).read_text() == "mine"
