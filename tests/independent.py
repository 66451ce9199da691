"""Slow calculations straight from the definitions, on dense grids. They share no code with the library."""

import numpy as np
from scipy import stats
from scipy.special import expit, log_ndtr, logsumexp, ndtr, xlogy

from bayeslimits import channels, priors

NODES, WEIGHTS = np.polynomial.legendre.leggauss(10)


def rule(*edges):
    """Nodes and weights of a composite Gauss rule."""
    edges = np.unique(np.concatenate([np.ravel(part) for part in edges]))
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + NODES)).ravel(), (half * WEIGHTS).ravel()


def log_normal(x, variance=1.0):
    return -(x**2) / (2 * variance) - np.log(2 * np.pi * variance) / 2


def components(prior):
    """Weights, means and variances of a built-in mixture."""
    match prior:
        case priors.Constant(value):
            return [1.0], [value], [0.0]
        case priors.Rademacher():
            return [0.5, 0.5], [-1.0, 1.0], [0.0, 0.0]
        case priors.Discrete(values, probs):
            return probs, values, np.zeros(len(values))
        case priors.Gaussian(mean, var):
            return [1.0], [mean], [var]
    return prior.weights, prior.means, prior.variances


def scalar_channel(prior, rho, snr):
    """The error and the mutual information of √snr · X + Z, per non-zero."""
    if isinstance(prior, priors.Laplace):
        # A Laplace law is a normal one whose variance is exponential.
        log_variance = np.arange(-45, 7, 0.125)
        weights = 0.125 * np.exp(log_variance - np.exp(log_variance))
        kept = weights > 0
        variances = 2 * prior.scale**2 * np.exp(log_variance[kept])
        weights, means = weights[kept], 0 * variances
        edges = np.append(np.linspace(0, 40, 500), np.sqrt(snr) * prior.scale * np.geomspace(1e-6, 600, 80))
        y, dy = rule(edges)
        dy = 2 * dy
    else:
        weights, means, variances = map(np.array, components(prior))
        widths = np.sqrt(1 + snr * np.append(variances, 0.0))[:, None]
        y, dy = rule(np.sqrt(snr) * np.append(means, 0.0)[:, None] + widths * np.linspace(-42, 42, 1201))
    log_weights = np.log(rho) + np.log(weights)
    if rho < 1:
        log_weights, means, variances = (
            np.append(*pair) for pair in ((log_weights, np.log1p(-rho)), (means, 0.0), (variances, 0.0))
        )
    log_weights, means, variances = log_weights[:, None], means[:, None], variances[:, None]
    spread, deviation = 1 + snr * variances, y - np.sqrt(snr) * means
    joint = log_weights + log_normal(deviation, spread)
    relative = joint - joint.max(axis=0)
    log_posterior = relative - logsumexp(relative, axis=0)
    given = means + np.sqrt(snr) * variances * deviation / spread
    given = given - given[joint.argmax(axis=0), np.arange(len(y))]
    gap = np.abs(given - (np.exp(log_posterior) * given).sum(axis=0))
    mass = np.exp(joint - np.log(rho)) * dy
    error = (mass * gap * gap + mass * variances / spread).sum()
    within = (np.exp(log_weights - np.log(rho)) * np.log1p(snr * variances)).sum() / 2
    return error, within + (mass * (log_posterior - log_weights)).sum()


def _known_part(overlap, error, places, widths, panels=18):
    """A rule for ω ~ N(0, overlap) that resolves each of the channel's features."""
    deviation = np.sqrt(overlap)
    near = [np.add.outer(places, np.sqrt(error + width**2) * np.linspace(-12, 12, 17)) for width in widths]
    edges = [np.clip(part, -9 * deviation, 9 * deviation) for part in near]
    omega, weight = rule(deviation * np.linspace(-9, 9, panels + 1), *edges)
    return omega[:, None], weight * np.exp(log_normal(omega, overlap))


def _from_densities(weight, density, slope, y, dy, noise_entropy):
    """I_out, r and the generalization error from p(y | ω) and its derivative in ω, one row for each ω."""
    entropy = -(xlogy(density, density) * dy).sum(axis=1)
    fisher = (slope**2 / (density + 1e-300) * dy).sum(axis=1)
    mean = (density * y * dy).sum(axis=1, keepdims=True)
    spread = (density * (y - mean) ** 2 * dy).sum(axis=1)
    return weight @ (entropy - noise_entropy), weight @ fisher, weight @ spread


def _noise_entropy(noise_var):
    return np.log(2 * np.pi * np.e * noise_var) / 2 if noise_var else 0.0


def _steps(cuts, levels, noise_var, overlap, error):
    omega, weight = _known_part(overlap, error, np.array(cuts), [0.0])
    standard = (np.concatenate([[-np.inf], cuts, [np.inf]]) - omega) / np.sqrt(error)
    upper_half = standard[:, :-1] > 0
    mass = np.where(upper_half, -np.diff(ndtr(-standard)), np.diff(ndtr(standard)))
    slope = -np.diff(np.exp(log_normal(standard))) / np.sqrt(error)
    levels = np.array(levels, dtype=float)[:, None]
    if noise_var:
        y, dy = rule(levels + np.sqrt(noise_var) * np.linspace(-12, 12, 49))
        likelihood = np.exp(log_normal(y - levels, noise_var))
    else:
        y, dy = np.unique(levels), 1.0
        likelihood = 1.0 * (y == levels)
    return _from_densities(weight, mass @ likelihood, slope @ likelihood, y, dy, _noise_entropy(noise_var))


def _two_lines(left_slope, noise_var, overlap, error):
    """φ(z) = z for positive z, and ``left_slope`` · z for negative z."""
    omega, weight = _known_part(overlap, error, np.zeros(1), [0.0, np.sqrt(noise_var)])
    total, rows = noise_var + error, []
    for centre in omega[:, 0]:
        grid = np.linspace(-11, 11, 23)
        y, dy = rule(
            np.add.outer([centre, left_slope * centre, 0], np.sqrt(total) * grid), np.sqrt(noise_var) * grid
        )
        density = slope = 0.0
        for side, gain in ((1, 1.0), (-1, left_slope)):
            spread = noise_var + gain**2 * error
            deviation = np.sqrt(error * noise_var / spread)
            cut = side * (centre * noise_var + gain * error * y) / spread / deviation
            line = log_normal(y - gain * centre, spread)
            density = density + np.exp(line + log_ndtr(cut))
            slope = slope + np.exp(line + log_ndtr(cut)) * gain * (y - gain * centre) / spread
            slope = slope + np.exp(line + log_normal(cut)) * side * noise_var / spread / deviation
        rows.append(_from_densities(np.ones(1), density[None], slope[None], y, dy, _noise_entropy(noise_var)))
    return tuple(weight @ np.array(rows))


def _binary(chance, middle, width, overlap, error):
    """``chance(z)`` is the probability of +1, and passes one half at ``middle`` over about ``width``."""
    omega, weight = _known_part(overlap, error, np.array([middle]), [width, 4 * width])
    rows = []
    for centre in omega[:, 0]:
        near = (middle - centre + width * np.linspace(-40, 40, 81)) / np.sqrt(error)
        w, dw = rule(np.linspace(-10, 10, 21), np.clip(near, -10, 10))
        z, dw = centre + np.sqrt(error) * w, dw * np.exp(log_normal(w))
        both = np.array([chance(2 * middle - z), chance(z)])
        own = -xlogy(both, both).sum(axis=0) @ dw
        slope = (both - (both @ dw)[:, None]) @ (dw * w) / np.sqrt(error)
        slope = slope[np.argmin(both @ dw)] * np.ones((1, 2))
        rows.append(_from_densities(np.ones(1), (both @ dw)[None], slope, np.array([-1, 1]), 1.0, own))
    return tuple(weight @ np.array(rows))


def any_channel(likelihood, y, dy, overlap, error, kinks=(), step=0.1):
    """I_out, r and the generalization error for ``likelihood(y, z)``, which ``step`` resolves in z."""
    reach = 7.5 * np.sqrt(overlap + error)
    z, dz = rule(np.arange(-reach, reach, min(step, np.sqrt(error))), kinks)
    omega, weight = _known_part(
        overlap, error, np.array(kinks), [0.0], panels=int(4 * np.sqrt(overlap + error) / step)
    )
    kernel, table = np.exp(log_normal(z - omega, error)) * dz, likelihood(y, z[:, None])
    own = kernel @ -(xlogy(table, table) * dy).sum(axis=1)
    return _from_densities(weight, kernel @ table, kernel * (z - omega) / error @ table, y, dy, own)


def activation(branches, noise_var, overlap, error, kinks=(), step=0.1):
    """The same for y = φ(z) + noise, with φ drawn from ``branches``: pairs of probability and function."""
    z, noise = 7.5 * np.sqrt(overlap + error) * np.linspace(-1, 1, 2001), np.sqrt(noise_var)
    values = np.array([function(z) for _, function in branches])
    y = np.arange(values.min() - 9 * noise, values.max() + 9 * noise, noise / 5)

    def likelihood(y, z):
        return sum(weight * np.exp(log_normal(y - function(z), noise_var)) for weight, function in branches)

    return any_channel(likelihood, y, noise / 5, overlap, error, kinks, step)


def output_channel(channel, overlap, error):
    """I_out, r and the generalization error of a built-in channel."""
    match channel:
        case channels.Linear(noise_var):
            return np.log1p(error / noise_var) / 2, 1 / (noise_var + error), noise_var + error
        case channels.Sign(noise_var):
            return _steps([0.0], [-1, 1], noise_var, overlap, error)
        case channels.Quantizer(cuts, levels, noise_var):
            return _steps(cuts, levels, noise_var, overlap, error)
        case channels.ReLU(noise_var):
            return _two_lines(0.0, noise_var, overlap, error)
        case channels.Abs(noise_var):
            return _two_lines(-1.0, noise_var, overlap, error)
        case channels.Probit(0, bias):
            return _steps([-bias], [-1, 1], 0.0, overlap, error)
        case channels.Probit(noise_var, bias):
            width = np.sqrt(noise_var)
            return _binary(lambda z: ndtr((z + bias) / width), -bias, width, overlap, error)
        case channels.Logistic(gain, bias):
            return _binary(lambda z: expit(gain * z + bias), -bias / gain, 1 / abs(gain), overlap, error)
    counts = np.arange(1.3 * np.exp(7.5 * abs(channel.gain) * np.sqrt(overlap + error) + channel.bias) + 60)

    def poisson(y, z):
        return stats.poisson.pmf(y, np.exp(channel.gain * z + channel.bias))

    return any_channel(poisson, counts, 1.0, overlap, error, step=np.sqrt(overlap + error) / 5)
