"""Opening an OWL file. It goes by the content, since Protégé names both syntaxes `.owl`."""

from pathlib import Path

from ontology.errors import KnowledgeError
from ontology.owl_xml import read_owl_xml
from ontology.rdf_xml import read_rdf_xml
from ontology.safe_xml import read_xml
from ontology.syntax import OWL, RDF, Document


def read_document(path: Path) -> Document:
    root = read_xml(path)
    if root.tag == f"{{{RDF}}}RDF":
        return read_rdf_xml(root)
    if root.tag == f"{{{OWL}}}Ontology":
        return read_owl_xml(root)
    raise KnowledgeError("it is XML, but not an ontology. In Protégé, save it as RDF/XML or OWL/XML")
