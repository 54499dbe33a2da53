"""What a purge asks of an engine. A file's own results, verdicts and annotations go without its help."""

from collections.abc import Iterator
from typing import Self

from engine.project.erasing import RowErasure, Subject
from engine.project.project import Project


class Traces:
    """What an engine holds of a subject outside the subject's own files: by default, nothing."""

    def __init__(self, project: Project, subject: Subject, original: Self | None = None) -> None:
        """A backup's traces are given the `original` project's, as it may not know them as the subject's."""
        self.project, self.subject = project, subject

    @classmethod
    def shared_files(cls, project: Project, subject: Subject) -> set[int]:
        """Of the files that are filed under the subject, those that serve other patients too."""
        return set()

    def going(self) -> Iterator[str]:
        """Sentences on what will be erased. There are none if nothing was found."""
        return iter(())

    def staying_in_files(self) -> Iterator[str]:
        return iter(())

    def staying_in_reports(self) -> Iterator[str]:
        return iter(())

    def staying_in_models(self) -> Iterator[str]:
        return iter(())

    def cases_showing(self) -> set[int | None]:
        """The cases whose saved reports may show the subject."""
        return set()

    def erase_from_files(self) -> None:
        """From its models, and the files that it keeps in the project."""

    def erasures(self) -> list[RowErasure]:
        """What the project's database is to lose, in the same transaction as the subject."""
        return []
