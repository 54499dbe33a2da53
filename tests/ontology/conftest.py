import pytest

from ontology.knowledge import locate
from tests.ontology import owl


@pytest.fixture
def derive(tmp_path):
    """Writes axioms and rules to a file; gives its theory and all that follows."""
    return lambda *items: owl.run(owl.write(tmp_path / "kb.owl", *items))


@pytest.fixture
def edited(tmp_path):
    """The paper's file with pieces of text replaced, each at its first place."""

    def edit(*changes):
        text = locate("paper").read_text(encoding="utf-8")
        for old, new in changes:
            assert old in text
            text = text.replace(old, new, 1)
        (tmp_path / "edited.owl").write_text(text, encoding="utf-8")
        return tmp_path / "edited.owl"

    return edit
