"""Forms of RDF/XML that owlready2 would misread or lose if it were given them as they are."""

import owlready2
import pytest

from ontology.editing import switch
from ontology.errors import KnowledgeError
from ontology.knowledge import load_content, locate
from ontology.safe_xml import parse_xml
from ontology.syntax import RDF, XSD, Literal
from ontology.triples import TYPE, Blank, load_triples, save_triples

V, KB = "http://test.invalid/v#", "http://test.invalid/folder/kb"
A, P, Q = f"{KB}#a", V + "p", V + "q"


def loaded(xml):
    return load_triples(parse_xml(xml))


def about_a(xml, attributes=""):
    node = f'<rdf:Description rdf:about="#a" {attributes}>{xml}</rdf:Description>'
    return loaded(
        f'<rdf:RDF xmlns:rdf="{RDF}" xmlns="{V}" xmlns:v="{V}" xml:base="{KB}">{node}</rdf:RDF>'.encode()
    )


def unnamed(triples):
    return {tuple("_" if isinstance(term, Blank) else term for term in triple) for triple in triples}


@pytest.mark.parametrize(
    ("xml", "attributes", "expected"),
    [
        ("", 'v:p="x" rdf:type="#CIN2+"', [(A, P, Literal("x")), (A, TYPE, f"{KB}#CIN2+")]),
        ("<p>x</p>", 'xml:lang="DE"', [(A, P, Literal("x", language="de"))]),
        ("<p>a&#13;&lt;b</p>", "", [(A, P, Literal("a\r<b"))]),
        (
            f'<p rdf:datatype="{XSD}decimal">0.000000010</p>',
            "",
            [(A, P, Literal("0.000000010", XSD + "decimal"))],
        ),
        ('<p rdf:resource=".b/"/>', "", [(A, P, "http://test.invalid/folder/.b/")]),
        ('<p rdf:resource="/b&quot;&amp;"/>', "", [(A, P, 'http://test.invalid/b"&')]),
        ('<p xml:base="urn:other" rdf:resource="#b"/>', "", [(A, P, "urn:other#b")]),
        ('<p rdf:parseType="Collection"/>', "", [(A, P, RDF + "nil")]),
        ('<p rdf:parseType="Resource"><q>x</q></p>', "", [(A, P, "_"), ("_", Q, Literal("x"))]),
        ('<p v:q="x"/>', "", [(A, P, "_"), ("_", Q, Literal("x"))]),
        (
            '<p rdf:parseType="Literal">x<b xmlns=""/></p>',
            "",
            [(A, P, Literal("x<b />", RDF + "XMLLiteral"))],
        ),
        ("<rdf:li>x</rdf:li>", "", [(A, RDF + "_1", Literal("x"))]),
        (
            '<p rdf:ID="s" rdf:resource="#a"/>',
            "",
            [(A, P, A), (f"{KB}#s", TYPE, RDF + "Statement")]
            + [
                (f"{KB}#s", RDF + key, value)
                for key, value in (("subject", A), ("predicate", P), ("object", A))
            ],
        ),
    ],
)
def test_each_form_is_read_and_survives_saving(xml, attributes, expected):
    triples = about_a(xml, attributes)
    assert unnamed(triples) == set(expected)
    assert unnamed(loaded(save_triples(triples, ()))) == set(expected)


@pytest.mark.parametrize("xml", ["<p><A/><B/></p>", "<p>x<A/></p>", "x", '<p xmlns=""/>', "<rdf:RDF/>"])
def test_what_would_be_dropped_is_refused(xml):
    with pytest.raises(KnowledgeError, match="not valid RDF/XML"):
        about_a(xml)


def test_a_shared_blank_node_and_a_circle_survive_an_edit():
    circle = (
        f'<A xmlns="{V}" rdf:about="#a"><p rdf:nodeID="x"/><q rdf:nodeID="x"/></A>'
        f'<rdf:Description xmlns="{V}" rdf:nodeID="x"><p rdf:nodeID="x"/></rdf:Description></rdf:RDF>'
    )
    content = locate("paper").read_bytes().replace(b"</rdf:RDF>", circle.encode())
    found = [triple for triple in loaded(switch(content, ["rule2"])) if triple[1] in (P, Q)]
    assert len(found) == 3
    assert len({term for triple in found for term in triple if isinstance(term, Blank)}) == 1


def test_a_named_module_is_not_run_and_the_shared_world_stays_empty(tmp_path, monkeypatch):
    (tmp_path / "named_by_a_file.py").write_text("raise AssertionError")
    monkeypatch.syspath_prepend(tmp_path)
    space = "http://www.lesfleursdunormal.fr/static/_downloads/owlready_ontology.owl#"
    note = f'<python_module xmlns="{space}">named_by_a_file</python_module></owl:Ontology>'
    content = locate("paper").read_bytes().replace(b"</owl:Ontology>", note.encode())
    before = len(owlready2.default_world.graph)
    saved = switch(content, ["rule2"])
    assert len(load_content(saved, "test").rules) == 5 and b"named_by_a_file" in saved
    assert len(owlready2.default_world.graph) == before
