import pytest

from ontology import safe_xml
from ontology.check import check
from ontology.errors import KnowledgeError
from ontology.knowledge import load, locate
from ontology.syntax import OWL, RDF, XSD
from tests.ontology import owl

END = "</rdf:RDF>"
FINDINGS = ["c_s", "nc_l", "nu_l", "h_s"]


def doctype(text):
    return "<rdf:RDF", f"<!DOCTYPE rdf:RDF {text}>\n<rdf:RDF"


def appended(xml):
    return END, xml + END


@pytest.mark.parametrize(
    ("name", "rules", "stuck"),
    [
        ("PizzaTutorialWithDataV2.owl", 3, ["built-in select"]),
        ("act_ont_01.owl.xml", 3, ["built-in subtract", "built-in subtract"]),
        ("swrl-test-20231001.rdf", 1, []),
        ("ontologyTest-swrl.owl", 2, ["concludes nothing"]),
    ],
)
def test_files_that_protege_saved(shared_data, name, rules, stuck):
    report = check(shared_data / "ontologies" / name)
    assert (len(report.rules), report.runnable) == (rules, rules - len(stuck))
    assert all(
        reason in fault for reason, fault in zip([*stuck, "formatVersion"], report.faults, strict=True)
    )


def test_the_pizza_tutorial_gives_its_discounts(shared_data):
    theory, closure = owl.run(shared_data / "ontologies" / "PizzaTutorialWithDataV2.owl")
    (hot,) = theory.rules[0].clauses
    customers = [fact.terms[0] for fact in closure.members(hot.body[0].predicate)]
    given = [owl.Atom(hot.head.predicate, (who, hot.head.terms[1])) for who in customers]
    firings = [firing for fact in given for firing in closure.reasons(fact) if firing.clause is hot]
    assert 0 < len(firings) < len(customers)
    assert all(firing.tests[0].terms[0].value > 1 for firing in firings)


def test_entities_abbreviate(edited):
    path = edited(doctype(f'[<!ENTITY xsd "{XSD}" >]'), (f'"{XSD}decimal"', '"&xsd;decimal"'))
    assert load(path).schema == load("paper").schema


@pytest.mark.parametrize("encoding", ["UTF-8-sig", "UTF-16", "ISO-8859-1"])
def test_encodings(tmp_path, encoding):
    text = locate("paper").read_text(encoding="utf-8").replace(">small cell<", ">cellule réduite<")
    text = text.replace("UTF-8", encoding.removesuffix("-sig"))
    (tmp_path / "kb.owl").write_text(text, encoding=encoding, newline="\r\n")
    assert load(tmp_path / "kb.owl").reason(FINDINGS).case.findings[0].wording == "cellule réduite"


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{10 * f"&e{n};"}">' for n in range(9))
SELF = '<owl:Class rdf:nodeID="n"><owl:complementOf rdf:nodeID="n"/><rdfs:subClassOf rdf:resource="#A"/>'
DOUBLING = '<owl:Class rdf:about="#A"><rdfs:subClassOf rdf:nodeID="n0"/></owl:Class>' + "".join(
    f'<owl:Restriction rdf:nodeID="n{n}"><owl:onProperty rdf:nodeID="n{n + 1}"/>'
    f'<owl:someValuesFrom rdf:nodeID="n{n + 1}"/></owl:Restriction>'
    for n in range(40)
)
REFUSALS = {
    "plain abbreviation": [doctype(f'[<!ENTITY e0 "ha">{LAUGHS}]'), ("shows", "&e9;")],
    "could expand": [doctype(f'[<!ENTITY e "{50_000 * "a"}">]'), ("shows", 50_000 * "&e;")],
    "entity e refers to another file": [doctype('[<!ENTITY e SYSTEM "other.txt">]'), ("shows", "&e;")],
    "DOCTYPE holds more": [doctype('[<!ATTLIST owl:Class a CDATA "b">]')],
    "or refers to another file": [doctype('SYSTEM "other.dtd"')],
    "nested more than 200": [appended(300 * "<a>" + 300 * "</a>")],
    "larger than 8 MB": [appended(safe_xml.MAX_BYTES * " ")],
    "more than 100,000 elements": [appended(safe_xml.MAX_ELEMENTS * "<a/>")],
    "more than 200,000 attributes": [appended(safe_xml.MAX_ATTRIBUTES * '<a b=""/>')],
    "longer than 1,000": [("xmlns:xsd=", f'xmlns:long="{2000 * "a"}" xmlns:xsd=')],
    "contain themselves": [appended(SELF + "</owl:Class>")],
    "too many": [appended(DOUBLING)],
    "cannot be read as XML": [(END, "")],
    "unknown encoding": [("UTF-8", "klingon")],
    "not valid RDF/XML": [appended('<owl:Class rdf:about="#A" rdf:nodeID="a"/>')],
    "not an ontology": [(RDF, "http://test.invalid/other#")],
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_file_and_the_cause(edited, cause):
    with pytest.raises(KnowledgeError, match=rf"edited\.owl: .*{cause}"):
        check(edited(*REFUSALS[cause]))


def test_an_import_is_named_and_not_read(edited, tmp_path):
    other = owl.write(tmp_path / "other.owl", owl.rule("extra", "A(?x) -> B(?x)")).as_uri()
    base = load(edited(("</owl:Ontology>", f'<owl:imports rdf:resource="{other}"/></owl:Ontology>')))
    assert len(base.rules) == 5
    assert [f"The import {other} is not loaded" in each for each in base.omissions] == [True]
    theory, _ = owl.run(owl.write(tmp_path / "kb.owl", f"<Import>{other}</Import>"))
    assert (theory.rules, theory.omissions) == ((), base.omissions)


@pytest.mark.parametrize(
    ("xml", "named"),
    [
        ('<rdf:Description rdf:about="#c_s"><owl:sameAs rdf:resource="#c_l"/></rdf:Description>', "c_s c_l"),
        ('<owl:Class rdf:about="#A"><owl:novelty rdf:resource="#B"/></owl:Class>', "novelty(A B)"),
        ('<Nucleus><is_part_of rdf:resource="#c_s"/></Nucleus>', "AnonymousIndividual"),
        (
            f'<rdf:Description rdf:about="#p"><rdf:type rdf:resource="{OWL}FunctionalProperty"/>'
            "</rdf:Description>",
            "FunctionalObjectProperty(p)",
        ),
    ],
)
def test_triples_that_are_not_applied_are_named(edited, xml, named):
    assert named in load(edited(appended(xml))).omissions[0]


@pytest.mark.parametrize(
    "change",
    [
        ('<swrl:argument2 rdf:resource="#nu_l"/>', ""),
        ('<swrl:classPredicate rdf:resource="#ASC-H"/>', '<swrl:classPredicate rdf:nodeID="gone"/>'),
        ("<rdfs:label>rule2</rdfs:label>", '<rdfs:label>rule2</rdfs:label><swrl:body rdf:nodeID="other"/>'),
    ],
)
def test_a_damaged_rule_is_not_run_as_a_shorter_one(edited, change):
    with pytest.raises(KnowledgeError, match="The rule rule2 cannot be run"):
        load(edited(change))


def test_owl_xml_prefixes(tmp_path):
    assertion = '<ClassAssertion><Class abbreviatedIRI="k:A"/><NamedIndividual IRI="#a"/></ClassAssertion>'
    path = owl.write(tmp_path / "kb.owl", f'<Prefix name="k" IRI="{owl.BASE}#"/>', assertion)
    assert owl.fact("A a") in owl.run(path)[1]
    with pytest.raises(KnowledgeError, match="the prefix of k:A is not declared"):
        check(owl.write(path, assertion))
