import pytest

from tests import made_case


@pytest.fixture
def project(tmp_path):
    """A tile called malignant; three cells, one of each class; and three rows."""
    with made_case.create(tmp_path) as made:
        yield made
