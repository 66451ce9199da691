"""``bayeslimits phase``, as a user runs it."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from bayeslimits.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def output(arguments):
        main(["phase", *arguments.split()])
        return capsys.readouterr().out

    return output


def test_by_default_it_draws_and_prints(run, tmp_path):
    text = run("--noise-var 0 --vary rho=0.1:0.5:3")
    assert all(word in text for word in ("0.207559", "values of alpha", "Saved phase.png"))
    assert (tmp_path / "phase.png").read_bytes().startswith(b"\x89PNG")


def test_the_default_picture_replaces_no_file(run, tmp_path):
    (tmp_path / "phase.png").write_text("mine")
    assert "Saved phase-2.png" in run("--noise-var 0 --vary rho=0.1:0.5:3")
    assert (tmp_path / "phase.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "unit", "information"),
    [
        ("--prior rademacher --channel sign --vary rho=0.5,1", "alpha", 1.244684),
        ("--prior bernoulli --r2 0.5 --model sublinear --vary value=1,3", "gamma", 2 / np.log(2)),
        ("--noise-var 0 --features 1000 --vary nonzeros=10:50:3", "alpha", 0.05),
        ("--model wigner --vary var=1,2", "snr", 0.25),
        ("--model wishart --vary aspect=1,4 --unit scaled-snr", "scaled_snr", 1),
        ("--model tensor --vary order=2:3", "snr", 4.367330),
        ("--model curie-weiss --vary coupling=1,2", "beta", 0.5),
    ],
)
def test_every_model_as_json(run, tmp_path, arguments, unit, information):
    document = json.loads(run(f"{arguments} --json"))
    assert document["unit"] == unit
    assert document["information"][-1] == pytest.approx(information, rel=1e-6)
    assert len(document["transitions"]) == len(document[document["parameters"][0]])
    assert not list(tmp_path.iterdir())


def test_a_range_of_the_control_adds_the_maps(run):
    maps = json.loads(run("--model wigner --vary var=1,2 --snr 1,2 --json"))["maps"]
    assert maps["snr"] == [1, 2]
    assert np.array(maps["error"]) == pytest.approx(np.array([[1, 0.5], [0.25, 0.125]]))


def test_it_picks_a_parameter_if_none_is_named(run):
    table = pd.read_csv(io.StringIO(run("--model sublinear --prior bernoulli --csv")))
    assert table.information.tolist() == pytest.approx(2 / np.log1p(1 / table.noise_var))


def test_a_plane_with_its_files(run, tmp_path):
    axes = "--vary value=1,2 --vary noise-var=0.1,1,3 --gamma 3"
    run(f"--model sublinear --prior bernoulli {axes} --out a.csv --plot a.svg --quantity amp-error")
    assert pd.read_csv(tmp_path / "a.csv").phase.tolist()[:3] == ["easy", "hard", "impossible"]
    assert "error of message passing" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--rho 0.1", "--rho is the option that varies"),
        ("--vary rho=0.1,1 --vary rho=0.1,1", "--rho is the option that varies"),
        ("--vary rho", "NAME=RANGE"),
        ("--vary prior=1,2", "must be one of aspect"),
        ("--vary rho=1:0.1", "must start below"),
        ("--vary rho=0.5:2", "--rho must be at most 1"),
        ("--vary order=2,3", "--order does not apply"),
        ("--vary rho=0.1,1 --vary var=1,2", "give --alpha or --gamma"),
        ("--vary rho=0.1,1 --vary var=1,2 --vary mean=1,2", "once or twice"),
        ("--snr 1:2", "--snr does not apply"),
        ("--vary rho=0.1,1 --quantity x", "--quantity must be one of"),
        ("--csv --json", "not both"),
        ("--out a.png", "--plot"),
        ("--out missing/a.csv", "folder"),
        ("--plot a.txt", "must end in"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(run, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message) as stopped:
        run(f"--noise-var 0.1 {arguments}")
    assert "\n" not in str(stopped.value)
    assert not list(tmp_path.iterdir())
