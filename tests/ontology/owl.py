"""A shorthand for writing OWL/XML in tests.

`A` is a class, `a` an individual, `:p` an object property, `#d` a data property and `?x` a variable.
"""

import re
from xml.sax.saxutils import escape

from ontology.fixpoint import Budget, Closure
from ontology.logic import Atom
from ontology.reader import read_document
from ontology.syntax import EVIDIA, OWL, RDFS, SWRLA, SWRLB, XSD
from ontology.theory import compile_theory

BASE = "http://test.invalid/kb"


def entity(word):
    if word[0] == '"':
        text, _, datatype = word[1:].partition('"')
        return f'<Literal datatypeIRI="{XSD}{datatype or "string"}">{escape(text)}</Literal>'
    if word in ("true", "false"):
        return entity(f'"{word}"boolean')
    if re.fullmatch(r"-?[\d.]+", word):
        return entity(f'"{word}"{"decimal" if "." in word else "integer"}')
    if word in ("Thing", "Nothing"):
        return f'<Class IRI="{OWL}{word}"/>'
    if word[0] == "?":
        return f'<Variable IRI="urn:swrl:var#{word[1:]}"/>'
    if word[0] in ":#":
        return f'<{"Object" if word[0] == ":" else "Data"}Property IRI="#{word[1:]}"/>'
    return f'<{"Class" if word[0].isupper() else "NamedIndividual"} IRI="#{word}"/>'


def axiom(text):
    """From functional syntax."""
    xml, open_ = [], []
    for word in re.findall(r'"[^"]*"\w*|[^\s()]+\(?|\)', text):
        if word.endswith("("):
            open_.append(word[:-1])
            xml.append(f"<{word[:-1]}>")
        else:
            xml.append(f"</{open_.pop()}>" if word == ")" else entity(word))
    return "".join(xml)


def atom(text):
    predicate, arguments = re.fullmatch(r"(.+)\(([^()]*)\)", text.strip()).groups()
    terms = "".join(entity(word.strip()) for word in arguments.split(","))
    if predicate.startswith("swrlb:"):
        return f'<BuiltInAtom IRI="{SWRLB}{predicate[6:]}">{terms}</BuiltInAtom>'
    if predicate in ("SameIndividual", "DifferentIndividuals"):
        return f"<{predicate}Atom>{terms}</{predicate}Atom>"
    kind = {":": "ObjectProperty", "#": "DataProperty"}.get(predicate[0], "Class")
    return f"<{kind}Atom>{axiom(predicate)}{terms}</{kind}Atom>"


def annotation(key, value):
    return f'<Annotation><AnnotationProperty IRI="{key}"/>{entity(value)}</Annotation>'


def rule(name, text, enabled="true"):
    body, head = ("".join(atom(a) for a in side.split("^") if a.strip()) for side in text.split("->"))
    notes = annotation(RDFS + "label", f'"{name}"') + annotation(SWRLA + "isRuleEnabled", enabled)
    return f"<DLSafeRule>{notes}<Body>{body}</Body><Head>{head}</Head></DLSafeRule>"


def note(name, **values):
    return "".join(
        f'<AnnotationAssertion><AnnotationProperty IRI="{EVIDIA}{key}"/><IRI>#{name}</IRI>'
        + (f"<IRI>#{value}</IRI>" if key == "observedOn" else f"<Literal>{value}</Literal>")
        + "</AnnotationAssertion>"
        for key, value in values.items()
    )


def write(path, *items):
    """Items are XML from the functions above, or axioms in functional syntax. Entities get declared."""
    xml = "\n".join(item if item.startswith("<") else axiom(item) for item in items)
    entities = sorted(set(re.findall(r'<(?:Class|NamedIndividual|\w+Property) IRI="#[^"]*"/>', xml)))
    xml += "".join(f"\n<Declaration>{each}</Declaration>" for each in entities)
    start = f'<?xml version="1.0"?>\n<Ontology xmlns="{OWL}" xml:base="{BASE}" ontologyIRI="{BASE}">'
    path.write_text(f"{start}\n{xml}\n</Ontology>\n", encoding="utf-8")
    return path


def run(path):
    theory = compile_theory(read_document(path), Budget())
    return theory, Closure.of(theory.clauses, Budget())


def fact(text):
    predicate, *terms = (f"{BASE}#{name}" for name in text.split())
    return Atom(predicate, tuple(terms))
