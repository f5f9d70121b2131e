"""Terminals, pipes and full disks cost no work and give no traceback."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

DATA = "t.csv --target y --time t --period 1"
FIT = f"fit {DATA} --method linear --out m.dw"
BACKTEST = f"backtest {DATA} --methods linear --origins 1"


@pytest.fixture
def table(run):
    x = np.random.default_rng(0).normal(size=80)
    table = pd.DataFrame(
        {"t": np.arange(80) // 20, "温度\x1b[31m": x, "y": np.where(x > 0, "高\x1b]0;x\x07", "低")}
    )
    table.to_csv("t.csv", index=False)
    return table


def failing(code):
    class Failing(io.BytesIO):
        def write(self, _data):
            raise OSError(code, os.strerror(code))

    return io.TextIOWrapper(Failing(), "utf-8", write_through=True)


def test_escape_codes_are_shown_as_text(run, table):
    refusal, summary = run(FIT.replace("y", "nope")).err, run(FIT).out
    table.assign(**{"proba_高\x1b]0;x\x07": 1}).to_csv("new.csv", index=False)
    warning = run("predict m.dw new.csv --out out.csv").err
    for text in (refusal, summary, warning):
        assert "\\x1b" in text and not {"\x1b", "\x07"} & set(text)


def test_a_pipe_that_takes_few_letters(run, table, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252"))
    assert (run(FIT).status, run("predict m.dw t.csv").status) == (0, 0)
    assert b"\\u6e29" in pipe.getvalue() and "t,温度".encode() in pipe.getvalue()


@pytest.mark.parametrize(("code", "status"), [(errno.EPIPE, 141), (errno.EINVAL, 141), (errno.ENOSPC, 2)])
def test_output_that_cannot_be_written(code, status, run, table, monkeypatch):
    monkeypatch.setattr(sys, "stdout", failing(code))
    for line in (FIT, "predict m.dw t.csv", "inspect m.dw"):
        outcome = run(line)
        assert (outcome.status, "No space left" in outcome.err) == (status, status == 2)


def test_a_report_is_written_though_nobody_reads_the_results(run, table, monkeypatch):
    monkeypatch.setattr(sys, "stdout", failing(errno.EPIPE))
    monkeypatch.setattr(sys, "stderr", failing(errno.EPIPE))
    assert run(f"{BACKTEST} --report r.html").status == 141
    assert "</html>" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("report", [".", os.devnull, "t.csv/r.html", "r" * 300])
def test_a_report_that_cannot_be_written_is_refused_before_the_fits(report, run, table):
    status, out, err = run(f"{BACKTEST} --report {report}")
    assert (status, out, report in err) == (2, "", True)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="There is no /dev/full")
def test_python_does_not_complain_again_at_exit():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "driftwise", "--version"], stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1), done.stderr
