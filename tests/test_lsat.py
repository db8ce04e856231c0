"""An outside check that needs no other files.

The frequencies are those of sections 6 and 7 of the Law School Admission Test (Bock and Lieberman,
1970), by response pattern from 00000 to 11111. The expected values are R's mirt 1.46.1 run to
convergence on a fine grid.
"""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irtjax

PATTERNS = np.array(list(product([0, 1], repeat=5)))
# fmt: off
SECTION_6 = [3, 6, 2, 11, 1, 1, 3, 4, 1, 8, 0, 16, 0, 3, 2, 15,
             10, 29, 14, 81, 3, 28, 15, 80, 16, 56, 21, 173, 11, 61, 28, 298]
SECTION_7 = [12, 19, 1, 7, 3, 19, 3, 17, 10, 5, 3, 7, 7, 23, 8, 28,
             7, 39, 11, 34, 14, 51, 15, 90, 6, 25, 7, 35, 18, 136, 32, 308]
# fmt: on


def test_section_6_under_the_rasch_model():
    fit = irtjax.fit(PATTERNS, "rasch", counts=SECTION_6)
    assert fit.loglik == pytest.approx(-2466.9376, abs=1e-4)
    assert_allclose(fit.items["b"], [-2.73001, -0.99861, -0.23985, -1.30645, -2.0994], atol=1e-4)
    assert_allclose(fit.population[["variance", "variance_se"]], [[0.57023, 0.10486]], atol=1e-4)


@pytest.mark.parametrize("expanded", [False, True])
def test_section_7_under_the_2pl(expanded):
    rows, counts = (PATTERNS.repeat(SECTION_7, axis=0), None) if expanded else (PATTERNS, SECTION_7)
    fit = irtjax.fit(rows, "2pl", counts=counts)
    assert fit.loglik == pytest.approx(-2658.8051, abs=1e-4)
    assert fit.n_persons == 1000
    assert fit.bic == pytest.approx(2 * 2658.8051 + 10 * np.log(1000), abs=1e-3)
    assert_allclose(fit.items["a"], [0.98755, 1.08084, 1.70748, 0.76499, 0.73567], atol=1e-4)
    assert_allclose(fit.items["b"], [-1.87926, -0.74754, -1.05724, -0.6353, -2.52076], atol=1e-4)
    assert_allclose(fit.items["a_se"], [0.17719, 0.16876, 0.32108, 0.13412, 0.15113], atol=1e-4)
