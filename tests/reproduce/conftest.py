import json
import textwrap

import pytest

from driftwise.cli import main

_SPY = '''
    import json
    import os
    from dataclasses import dataclass

    import numpy as np

    from driftwise.methods import Method, Uniform, tunable


    @dataclass(kw_only=True)
    class Spy(Method):
        """Cuts the plane at a fixed angle, and logs what it is shown."""

        angle: float = tunable(0.0, Uniform(0, 360))
        failing_seed: int = -1

        def fit(self, data, context):
            held_out = context.validation and context.validation.periods.tolist()
            shown = {"periods": data.periods.tolist(), "validation": held_out, "horizon": context.horizon}
            # A worker that an earlier test started has no log.
            with open(os.environ.get("SPY_LOG", os.devnull), "a") as log:
                print(json.dumps({"angle": self.angle, "seed": context.seed, **shown}), file=log)
            if context.seed == self.failing_seed:
                raise ZeroDivisionError("unlucky")
            self.radians_ = np.radians(self.angle + 10 * context.seed)
            return self

        def predict_proba(self, rows):
            assert not hasattr(rows, "y")
            return np.eye(2)[(rows.x @ [np.cos(self.radians_), np.sin(self.radians_)] > 0).astype(int)]
'''


@pytest.fixture
def spy(tmp_path, monkeypatch):
    """A user's method file."""
    monkeypatch.setenv("SPY_LOG", str(tmp_path / "fits.log"))
    (tmp_path / "spy.py").write_text(textwrap.dedent(_SPY))
    return tmp_path / "spy.py"


@pytest.fixture
def fits(tmp_path):
    """The spy's fits since this was last called."""

    def read():
        log = tmp_path / "fits.log"
        lines = log.read_text().splitlines() if log.exists() else []
        log.write_text("")
        return list(map(json.loads, lines))

    return read


@pytest.fixture
def run(tmp_path, capsys):
    """Runs a command line, and gives what it printed."""

    def run_command(line, status=0, out="out"):
        assert main([*line.split(), "--out", str(tmp_path / out)]) == status
        return capsys.readouterr()

    return run_command
