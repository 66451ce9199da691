"""The ``compare`` command."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

import bayeslimits as bl
from bayeslimits.cli.main import main

STUDY = ["--features=40", "--nonzeros=4", "--noise-var=0.1", "--samples=30,90", "--replicates=2", "--jobs=1"]


def test_the_command_gives_the_numbers_of_the_library(capsys, tmp_path):
    name, table, picture = "Lasso(alpha=0.05, selection='random')", tmp_path / "t.csv", tmp_path / "p.png"
    main(["compare", "amp,ridge", name, *STUDY, "--json", f"--out={table}", f"--plot={picture}"])
    printed = json.loads(capsys.readouterr().out)
    model = bl.GLM(bl.priors.Gaussian(), bl.channels.Linear(0.1), 0.1)
    expected = bl.compare(
        Lasso(0.05, selection="random"), model, 40, samples=[30, 90], replicates=2, n_jobs=1
    )
    assert list(printed["estimators"]) == ["amp", "ridge", name]
    assert printed["estimators"][name]["error"] == expected.error[0].tolist()
    assert printed["limits"]["lasso"]["samples_needed"] == expected.limit_needs["lasso"]
    np.testing.assert_allclose(pd.read_csv(table).error[-2:], expected.error[0])
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_names_adapt_to_a_two_valued_outcome(capsys):
    main(["compare", "lasso", "--channel=sign", *STUDY[:2], "--samples=150", "--replicates=4", "--jobs=1"])
    printed = capsys.readouterr().out
    assert "squared sine" in printed
    assert "at most 150" in printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["Laso"], "the nearest is Lasso"),
        (["os.getcwd()"], "not one of"),
        (["Lasso(alpha=float('1'))"], "only settings"),
        (["Lasso(alpha=1).fit(X=1)"], "only settings"),
        (["Lasso(**{'alpha': 1})"], "only settings"),
        (["Lasso(alpha=1"], "only settings"),
        (["Lasso(alhpa=1)"], "alhpa"),
        (["Lasso(alpha=-1)"], "every run failed"),
        (["ridge", "--model=wigner"], "--model must be glm"),
        (["ridge", "--alpha=1"], "--samples and --alpha"),
        (["ridge", "--target-error=2"], "--target-error"),
        (["ridge", "--out=table.txt"], "--out"),
    ],
)
def test_bad_input_gets_one_line(arguments, words):
    with pytest.raises(SystemExit, match=words) as stopped:
        main(["compare", *arguments, *STUDY])
    assert "\n" not in str(stopped.value)
