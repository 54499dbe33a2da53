import pytest

from engine.errors import EvidiaError


def test_namesakes_are_numbered_in_turn_and_never_take_a_name_in_use(project, picture):
    added = [project.images.add(picture(f"{n}/a.bmp", seed=n)) for n in range(10)]
    assert [each.name for each in added] == ["a.bmp", *(f"a ({n}).bmp" for n in range(2, 11))]
    project.images.remove([added[2].id, added[3].id])
    for n in range(10, 14):
        project.images.add(picture(f"{n}/a.bmp", seed=n))
    assert len({each.name for each in project.images.all()}) == 12


def test_one_index_finds_by_name_path_and_stem(project, picture):
    first, second, other = (project.images.add(picture(name)) for name in ("1/a.bmp", "2/a.bmp", "B.bmp"))
    names = project.images.names()
    assert [names.find(each) for each in ("a.bmp", str(second.path), "b")] == [first, second, other]
    assert names.matches("A.BMP") == [first, second] and names.matches("c") == []
    with pytest.raises(EvidiaError, match=r"could be a\.bmp, a \(2\)\.bmp"):
        names.find("a")
