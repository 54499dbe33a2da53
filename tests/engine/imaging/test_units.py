from engine.imaging.units import area_text


def test_the_parts_of_a_whole_share_its_unit():
    assert area_text(99_138, 1.0) == "99,138 µm²"
    assert [area_text(part, 1.0, 1e7) for part in (99_138, 0)] == ["0.0991 mm²", "0 mm²"]
