"""Every panel of the paper's figures, against the paper's own formulas on plain grids."""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import entr, expit, log_ndtr, logsumexp, ndtr

import bayeslimits as bl

NOISE = {"linear": 0.1, "sign": 0.0, "relu": 0.5}
GRID = np.linspace(-9, 9, 241)
WEIGHTS = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()
FINE = np.linspace(-14, 14, 2801)


def normal(x, variance=1.0):
    return np.exp(-(x**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)


def table_formula(activation, noise):
    """Table 1, with the ReLU's h in logarithms."""
    if noise == 0:
        return 1 / np.log(2) if activation == "sign" else 0.0
    if activation == "linear":
        return 2 / np.log1p(1 / noise)

    def sign(z):
        return normal(z) * np.logaddexp(0, -2 * (1 + np.sqrt(noise) * z) / noise)

    def relu(z):
        rest = np.log(noise / (1 + noise)) / 2 + z**2 / (2 + 2 * noise) + log_ndtr(z / np.sqrt(1 + noise))
        log_h = np.logaddexp(-np.log(2), rest)
        return np.exp(log_h - z**2 / 2) / np.sqrt(2 * np.pi) * log_h

    reach = 12 * np.sqrt(1 + 1 / noise)
    mean = quad(sign if activation == "sign" else relu, -12, reach, points=[0, 12], epsabs=1e-13, limit=200)[
        0
    ]
    return 1 / (np.log(2) - mean) if activation == "sign" else 4 * noise / (1 - 4 * noise * mean)


def output_information(activation, noise, error):
    """I_out when z has unit variance, of which ``error`` is unknown."""
    if error < 1e-13:
        return 0.0
    if activation == "linear":
        return np.log1p(error / noise) / 2
    if noise == 0:
        mean = FINE * min(np.sqrt(error), np.sqrt(1 - error))
        entropy = entr(ndtr(mean / np.sqrt(error))) + entr(ndtr(-mean / np.sqrt(error)))
        return np.trapezoid(entropy * normal(mean, 1 - error), mean) if error < 1 else np.log(2)
    mean, y = np.sqrt(1 - error) * GRID[:, None], np.linspace(-10, 10, 161) * np.sqrt(1 + noise)
    negative = ndtr(-mean / np.sqrt(error))
    if activation == "sign":
        density = negative * normal(y + 1, noise) + (1 - negative) * normal(y - 1, noise)
    else:
        positive = ndtr((mean * noise + y * error) / np.sqrt(error * noise * (error + noise)))
        density = negative * normal(y, noise) + positive * normal(y - mean, noise + error)
    return WEIGHTS @ np.trapezoid(entr(density), y) - np.log(2 * np.pi * np.e * noise) / 2


def scalar_channel(prior, rho, snr):
    """The error and the mutual information per non-zero, as averages over a non-zero of +1."""
    signs = np.array([1.0] if prior == "bernoulli" else [1.0, -1.0])[:, None]
    logs = np.log(rho / (1 - rho) / len(signs)) + signs * (snr + np.sqrt(snr) * FINE) - snr / 2
    odds, weights = logsumexp(logs, axis=0), normal(FINE) * (FINE[1] - FINE[0])
    error = weights @ (expit(-odds) + expit(odds) * ((1 - signs) * np.exp(logs - odds)).sum(axis=0))
    # The zeros' share of E ln Z, moved onto the non-zeros' law.
    softplus = np.logaddexp(0, odds)
    return error, snr / 2 - np.log1p(-rho) / rho - weights @ (softplus / expit(odds))


def paper_method(prior, activation, rho, gamma):
    """Iterate equation 16 from both ends: the error of least potential, and the one from no knowledge."""
    noise, samples, ends = NOISE[activation], -gamma * np.log(rho), []
    for error in (1 - 1e-4, 1e-4):
        for _ in range(500):
            at = np.clip(error, 1e-4, 1 - 1e-4)
            step = 1e-3 * min(at, 1 - at)
            above, below = (output_information(activation, noise, at + side) for side in (step, -step))
            snr, previous = samples * (above - below) / step, error
            error, information = scalar_channel(prior, rho, snr)
            if abs(error - previous) < 1e-6:
                break
        potential = (information - snr * error / 2) / samples + output_information(activation, noise, error)
        ends.append((potential, error))
    return min(ends)[1], ends[0][1]


def prediction_error(activation, error):
    """Equation 17, corrected: E Var(y | ω)."""
    mean, deviation = np.sqrt(1 - error) * FINE, np.sqrt(max(error, 1e-300))
    u = np.clip(mean / deviation, -40, 40)
    expected, second = {
        "linear": (mean, 1.0),
        "sign": (2 * ndtr(u) - 1, 1.0),
        "relu": (mean * ndtr(u) + deviation * normal(u), 0.5),
    }[activation]
    return NOISE[activation] + second - np.trapezoid(expected**2 * normal(FINE), FINE)


@pytest.fixture(scope="module")
def tables():
    return {number: bl.paper_figure(number).to_dataframe() for number in (1, 2, 3, 4)}


def test_table_and_figure_1_follow_the_closed_forms(tables):
    for table in (bl.paper_table(), tables[1]):
        assert set(table.activation) == set(NOISE)
        expected = [table_formula(row.activation, row.noise_var) for row in table.itertuples()]
        assert table.gamma_c.tolist() == pytest.approx(expected, rel=1e-7)
    assert (tables[1].noise_var.min(), tables[1].noise_var.max()) == (0, 0.5)


def test_relu_never_needs_fewer_samples_than_the_linear_activation(tables):
    wide = tables[1].pivot(index="noise_var", columns="activation", values="gamma_c").iloc[1:]
    assert (wide.relu > wide.linear).all()
    assert wide.loc[0.01, ["relu", "linear"]].tolist() == pytest.approx([0.765, 0.433], abs=5e-4)


@pytest.mark.parametrize(("prior", "activation"), list(product(["bernoulli", "bernoulli-rademacher"], NOISE)))
def test_figure_2_matches_the_papers_iteration(tables, prior, activation):
    panel = tables[2].query("prior == @prior and activation == @activation")
    assert set(panel.rho) == {1e-2, 1e-4, 1e-8, 1e-16, 0}
    assert set(panel.noise_var) == {NOISE[activation]}
    critical = table_formula(activation, NOISE[activation])
    for rho, ratio in [(1e-2, 0.8), (1e-2, 1.9), (1e-4, 1.35), (1e-8, 1.0), (1e-16, 1.1)]:
        (row,) = panel.query("rho == @rho and gamma_over_gamma_c == @ratio").itertuples()
        expected = paper_method(prior, activation, rho, ratio * critical)
        assert (row.mmse, row.amp_mse) == pytest.approx(expected, abs=1e-4)
    limit = panel.query("rho == 0")
    assert limit.mmse.tolist() == pytest.approx((limit.gamma < critical).astype(float).tolist())


@pytest.mark.parametrize("activation", NOISE)
def test_figure_3_is_figure_2_through_the_corrected_equation_17(tables, activation):
    both = tables[3].merge(tables[2], on=["prior", "activation", "rho", "gamma"], validate="1:1")
    assert len(both) == len(tables[3])
    for row in both.query("activation == @activation").iloc[::23].itertuples():
        for error, found in [
            (row.mmse, row.generalization_error),
            (row.amp_mse, row.amp_generalization_error),
        ]:
            if error == 0 or error > 1e-3:
                assert found == pytest.approx(
                    prediction_error(activation, min(error, 1)), abs=5e-3 if error == 0 else 1e-6
                )
    assert set(tables[3].query("rho == 0").status) == {"conjecture"}


STEPS = np.arange(1, 6)
B = np.sum(1 / (5 * STEPS**2))
#: Appendix C.3: the squared values, and their probabilities.
LAWS = {
    "uniform": (STEPS**2 * 6 / (6 * 11), np.full(5, 0.2)),
    "linear": (STEPS**2 * B, 1 / (5 * STEPS**2 * B)),
    "binomial": (
        STEPS**2 / (4 * 3 * 0.2**2 + 3 * 4 * 0.2 + 1),
        np.array([1, 4, 6, 4, 1]) * 0.2 ** (STEPS - 1) * 0.8 ** (5 - STEPS),
    ),
}


@pytest.mark.parametrize(("prior", "activation"), list(product(LAWS, NOISE)))
def test_figure_4_minimises_theorem_3(tables, prior, activation):
    squares, probs = LAWS[prior]
    errors, found = (
        np.minimum(np.append(0, np.cumsum(squares * probs)), 1),
        1 - np.append(0, np.cumsum(probs)),
    )
    panel = tables[4].query("prior == @prior and activation == @activation")
    assert (panel.noise_var.min(), panel.noise_var.max(), panel.gamma.max()) == (0, 4, 10.5)
    for noise in (0.3, 1.0, 4.0):
        rows = panel[(panel.noise_var == noise) & (panel.gamma % 0.25 == 0)]
        information = np.array([output_information(activation, noise, error) for error in errors])
        best = np.argmin(information + found / rows.gamma.to_numpy()[:, None], axis=1)
        assert len(rows) == 42
        assert rows.mmse.tolist() == pytest.approx(errors[best], abs=1e-12)


def test_the_relu_has_no_jump_at_moderate_sparsity(tables):
    relu = tables[2].query("activation == 'relu' and rho > 0")
    largest_step = relu.groupby(["prior", "rho"]).mmse.agg(lambda errors: -errors.diff().min())
    assert set(largest_step[largest_step > 0.3].index.get_level_values("rho")) == {1e-8, 1e-16}


@pytest.mark.parametrize(("number", "panels", "lines"), [(1, 1, 3), (2, 6, 9), (3, 3, 9), (4, 9, 5)])
def test_every_panel_is_drawn(number, panels, lines):
    figure = bl.paper_figure(number)
    axes = np.ravel(figure.plot())
    assert [len(ax.lines) for ax in axes] == [lines] * panels
    with pytest.raises(ValueError, match=f"ax must hold {panels} axes"):
        figure.plot([axes[0]] * 2)
    plt.close("all")


@pytest.mark.parametrize("number", [0, 5, 1.5, "2"])
def test_other_numbers_are_refused(number):
    with pytest.raises(ValueError, match="number must be"):
        bl.paper_figure(number)
