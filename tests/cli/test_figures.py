"""``bayeslimits figures``, as a user runs it."""

import json
from pathlib import Path

import pandas as pd
import pytest

import bayeslimits as bl
from bayeslimits.cli.main import main


def test_it_writes_every_figure_with_its_numbers(tmp_path, capsys):
    folder = tmp_path / "new" / "folder"
    main(["figures", "--out", str(folder), "--json"])
    names = {f"figure{number}.{ending}" for number in "1234" for ending in ("png", "csv")} | {"table1.csv"}
    assert {path.name for path in folder.iterdir()} == names
    assert {Path(path).name for path in json.loads(capsys.readouterr().out)["files"]} == names
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in folder.glob("*.png"))
    saved = pd.read_csv(folder / "figure2.csv")
    pd.testing.assert_frame_equal(saved, bl.paper_figure(2).to_dataframe(), rtol=1e-12)
    assert pd.read_csv(folder / "table1.csv").gamma_c.tolist() == pytest.approx(bl.paper_table().gamma_c)


def test_one_figure_in_another_format(tmp_path):
    main(["figures", "--out", str(tmp_path), "--only", "3", "--format", "pdf"])
    assert {path.name for path in tmp_path.iterdir()} == {"figure3.pdf", "figure3.csv"}
    assert (tmp_path / "figure3.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--only 5", "--only must be at most 4"),
        ("--format doc", "--format must be"),
        ("--out a", "is a file"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("a").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        main(["figures", *arguments.split()])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
