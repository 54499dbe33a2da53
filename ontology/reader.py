"""Opening an OWL file. It goes by the content, since Protégé names both syntaxes `.owl`."""

from pathlib import Path

from ontology.errors import KnowledgeError
from ontology.owl_xml import read_owl_xml
from ontology.rdf_xml import read_rdf_xml
from ontology.safe_xml import parse_xml, read_content
from ontology.syntax import OWL, RDF, Document


def read_document(path: Path) -> Document:
    return parse_document(read_content(path))


def parse_document(content: bytes) -> Document:
    root = parse_xml(content)
    if root.tag == f"{{{RDF}}}RDF":
        return read_rdf_xml(root)
    if root.tag == f"{{{OWL}}}Ontology":
        return read_owl_xml(root)
    raise KnowledgeError("it is XML, but not an ontology. In Protégé, save it as RDF/XML or OWL/XML")
