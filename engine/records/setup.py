"""What a person says of a table, where Evidia would otherwise have to guess."""

from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Role(StrEnum):
    ID = "id"  # Names the patient: never learned from, and its rows stay in one fold.
    FEATURE = "feature"
    LABEL = "label"
    IGNORED = "ignored"


class Setup(BaseModel):
    """Projects store this as JSON."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    sheet: str | None = None
    header: bool | None = None
    roles: dict[str, Role] = {}  # By column.
    meanings: dict[str, str] = {}  # The class that each value of the label stands for.
    positive: str | None = None  # "" once the person has said that no class is.
    mapping: dict[str, str | None] = {}  # The column for a model's feature; None if it was not measured.

    def changed(self, **changes: Any) -> "Setup":
        return self.model_copy(update=changes)

    def with_role(self, column: str, role: Role) -> "Setup":
        """There is one id and one label, so the column that was it is ignored from now on."""
        single = role in (Role.ID, Role.LABEL)
        others = {name: Role.IGNORED if single and had is role else had for name, had in self.roles.items()}
        return self.changed(roles=others | {column: role})
