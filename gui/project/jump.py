from gui.project.session import ProjectSession
from gui.project.signals import Place


def reveal(session: ProjectSession, image_id: int, place: Place = None) -> None:
    session.navigation.reveal(image_id, place)  # OLD NAME
