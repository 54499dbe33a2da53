"""The knowledge bases that a project's cell verdicts can follow."""

from engine.cells.perceived import CELLS
from engine.project.entries import Kind
from engine.workflows.core.reasoning import KnowledgeStore

CELL_KNOWLEDGE = KnowledgeStore(
    Kind.CELLS, CELLS, {"default": "Evidia's default rules", "paper": "the paper's rules"}
)
project_knowledge, read_knowledge = CELL_KNOWLEDGE.load, CELL_KNOWLEDGE.read
