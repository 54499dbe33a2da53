import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.imaging.ranks import quantile


@given(st.lists(st.integers(-300, 300), min_size=1), st.floats(0, 1))
def test_quantiles_are_numpys(values, share):
    assert quantile(np.array(values, np.int16), share) == pytest.approx(np.quantile(values, share), abs=1e-9)
