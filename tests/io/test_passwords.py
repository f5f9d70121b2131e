"""No message holds a password. Each address names an empty folder as its host, so nothing is reached."""

import traceback

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, EvolvingRegressor, load, read_table
from driftwise.cli import main
from driftwise.wording import without_passwords

PASSWORDS = [
    "Zq7x",
    "my Zq7x",
    "Zq7x my",
    "a@Zq7x",
    "Zq7x#a",
    "Zq7x/a",
    "Zq7x?a",
    "12 Zq7x",
    "a'Zq7x",
    "%5Aq7x",
]
PASSWORDS += ["Zq7x #a b", "123/Zq7x", "123,Zq7x a", "a:Zq7x", "a\\Zq7x"]
ADDRESSES = [
    *(f"postgresql://ann:{password}@/shop?host=FOLDER" for password in PASSWORDS),
    "postgresql+psycopg://ann:Zq7x@/shop?host=FOLDER",
    "postgresql://ann@corp:Zq7x@/shop?host=FOLDER",
    "postgresql:///shop?host=FOLDER&password=my Zq7x&user=ann",
    "postgresql:///shop?host=FOLDER&sslpassword=Zq7x",
    "jdbc:postgresql:///shop?host=FOLDER&password=Zq7x",
    "mysql://ann:Zq7x@/shop",
    "ann:Zq7x@/shop",
    *(f"{scheme}ann:Zq7x@/shop" for scheme in ("postgresql//", "postgresql;//", "mysql//", "//", "pg:\\\\")),
    "postgresql//ann:my Zq7x@/shop",
    "postgresql://ann:Zq7x%zz@/shop?host=FOLDER",
    "postgresql://ann:Zq7x@[/shop",
    "host=FOLDER password=Zq7x user=ann",
    "host=FOLDER password = 'my \\' Zq7x' user=ann",
    "Server=FOLDER;Pwd={my;Zq7x};Uid=ann",
    "Server=FOLDER;Password=my Zq7x;Uid=ann",
]
FIT = "--target y --time t --method linear --lean"
LINES = [
    f"fit @ --query cases {FIT} --out n.dw",
    f"fit @ {FIT} --out n.dw",
    f"fit t.csv --query @ {FIT} --out n.dw",
    f"fit t.csv {FIT} --events @ x t --out n.dw",
    f"fit t.csv {FIT} --out @",
    "fit t.csv --target @ --out n.dw",
    "predict @ m.dw",
    "predict m.dw t.csv --reasons @",
    "export m.dw --out @",
    "inspect m.dw @",
    "@",
]


@pytest.mark.parametrize("address", ADDRESSES)
def test_no_message_has_the_password_wherever_it_is_given(address, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    address = address.replace("FOLDER", str(tmp_path))
    rows = pd.DataFrame({"t": np.arange(60) // 10, "x": np.arange(60) % 7, "y": np.arange(60) / 7})
    rows.to_csv("t.csv", index=False)
    EvolvingRegressor("linear", time="t", lean=True).fit(rows[["t", "x"]], rows["y"]).save("m.dw")
    for line in LINES:
        status = main([address if word == "@" else word for word in line.split()])
        assert status == 2 and "q7x" not in "".join(capsys.readouterr()).lower(), line
    for read in (read_table, load):
        with pytest.raises(DriftwiseError) as caught:
            read(address)
        assert "q7x" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://ann@db:5432/shop#SELECT * FROM t WHERE mail = 'a@b.org'",
        "postgresql://db:5432/shop: Column 'mail' has 'ann@shop.org' in row 3.",
        "/srv/postgresql/sales.csv: Column 'mail' has 'ann@shop.org' in row 3.",
        r"C:\Users\ann@home\sales.csv: Cannot read '12:30' in row 2 of 'price@noon'.",
    ],
)
def test_other_text_is_left_whole(text):
    assert without_passwords(text) == text


@pytest.mark.parametrize(
    "alike",
    [("Zq7x", "s3cr%40t%2FP%23w%20d", "socket", "on:e"), ("Zq7x%zz", "on%e", "to the", "a/e")],
    ids=["encoded", "not encoded"],
)
def test_a_message_does_not_depend_on_the_password(alike, tmp_path):
    messages = set()
    for password in alike:
        with pytest.raises(DriftwiseError) as caught:
            read_table(f"postgresql://ann:{password}@/shop?host={tmp_path}")
        messages.add(str(caught.value))
    assert len(messages) == 1
