import pytest

from engine.cells.library import choose_model
from engine.workflows.cells.wording import against, limit_sentence, network_for
from tests.made_cells import cell

CARD = choose_model(None, synthetic=True).model.card


@pytest.mark.parametrize(
    ("finding", "limit", "value", "text"),
    [
        ("nc_l", 0.0451, 0.052, "0.052 > 0.045"),
        ("nc_l", 0.149, 0.152, "0.152 > 0.149"),
        ("nu_l", 71.5, 71.8, "71.8 µm² > 71.5 µm²"),
        ("nu_l", 71.5, 40.0, "40 µm² ≤ 72 µm²"),
    ],
)
def test_a_value_is_never_shown_to_exceed_itself(finding, limit, value, text):
    network = network_for(CARD, finding).model_copy(update={"threshold": limit})
    assert against(cell(0, 0, measurements={network.measure: value}), network) == text


def test_a_limit_says_where_it_comes_from():
    said = limit_sentence(CARD, network_for(CARD, "nc_l"))
    assert said.startswith("The limit, 0.045, is the top of the normal range among the drawn cells")
