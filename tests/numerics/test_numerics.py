import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayeslimits import AccuracyError
from bayeslimits.numerics.breaks import find_breaks
from bayeslimits.numerics.gaussian import between
from bayeslimits.numerics.piecewise import Piecewise
from bayeslimits.numerics.quadrature import integrate
from bayeslimits.numerics.roots import invert

quick = settings(max_examples=40, derandomize=True, database=None, deadline=None)


@quick
@given(st.floats(-200, 200), st.floats(0.01, 50))
def test_truncated_normal_moments(lower, width):
    with mpmath.workdps(60):
        a, b = mpmath.mpf(lower), mpmath.mpf(lower + width)
        mass = mpmath.ncdf(-a) - mpmath.ncdf(-b) if a > 0 else mpmath.ncdf(b) - mpmath.ncdf(a)
        mean = (mpmath.npdf(a) - mpmath.npdf(b)) / mass
        expected = [mpmath.log(mass), mean, mean**2 - (a * mpmath.npdf(a) - b * mpmath.npdf(b)) / mass]
    found = between(np.array([lower]), np.array([lower + width]))
    assert_allclose(np.ravel(found), np.array(expected, dtype=float), rtol=1e-9, atol=1e-13)


@quick
@given(st.floats(-0.9, 0.9), st.floats(-6, 0))
def test_quadrature_finds_a_narrow_peak(centre, log_width):
    width = 10**log_width
    found = integrate(lambda x, _: [width / (width**2 + (x - centre) ** 2)], np.array([[-1.0, 1]]), 1e-12)
    assert_allclose(found, np.arctan((1 - centre) / width) + np.arctan((1 + centre) / width), rtol=1e-9)


def test_a_divergent_integral_raises():
    with pytest.raises(AccuracyError):
        integrate(lambda x, _: [1 / x], np.array([[0.0, 1]]), 1e-12)


def test_tables_their_derivatives_and_integrals():
    x = np.linspace(-30, 5, 1001)
    table = Piecewise.fit(lambda x: [np.tanh(9 * x)], [-30, 5], 1e-12)
    assert_allclose(table(x)[0], np.tanh(9 * x), atol=1e-11)
    assert_allclose(table.derivative()(x)[0], 9 / np.cosh(9 * x) ** 2, atol=1e-8)
    integral = Piecewise.integral_of(np.exp, np.array([-31.0, 5]), 1e-12)
    assert_allclose(integral(x)[0], np.exp(x) - np.exp(-31), rtol=1e-11)


def test_inversion_is_accurate_and_stops_at_the_ends():
    targets = np.array([-np.inf, -1e4, -1e-9, 3.0, 1e30])
    assert_allclose(
        invert(np.sinh, targets, np.array([-20.0, 20])), np.clip(np.arcsinh(targets), -20, 20), 0, 1e-12
    )


@quick
@given(st.floats(-3, -0.1), st.floats(0.1, 3))
def test_kinks_and_jumps_are_found(kink, jump):
    found = find_breaks(lambda z: [np.sin(z) + np.abs(z - kink) + (z > jump)], np.array([-4.0, 4]), 64, 1e-12)
    # Missing a kink by δ costs δ², so it is located only to the square root of the tolerance.
    assert np.all(np.abs(found - [kink, jump]) < [1e-6, 1e-11])
