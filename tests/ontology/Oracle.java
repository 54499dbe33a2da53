import java.io.File;
import java.io.FileOutputStream;
import org.semanticweb.HermiT.Reasoner;
import org.semanticweb.owlapi.apibinding.OWLManager;
import org.semanticweb.owlapi.io.OWLXMLOntologyFormat;
import org.semanticweb.owlapi.io.RDFXMLOntologyFormat;
import org.semanticweb.owlapi.model.*;

/** For each file: saves it again in both syntaxes with the OWL API, and prints what HermiT entails. */
public class Oracle {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            OWLOntologyManager manager = OWLManager.createOWLOntologyManager();
            OWLOntology ontology = manager.loadOntologyFromOntologyDocument(new File(path));
            try (var rdf = new FileOutputStream(path + ".rdf"); var owx = new FileOutputStream(path + ".owx")) {
                manager.saveOntology(ontology, new RDFXMLOntologyFormat(), rdf);
                manager.saveOntology(ontology, new OWLXMLOntologyFormat(), owx);
            }
            String start = new File(path).getName() + " ";
            Reasoner reasoner = new Reasoner(ontology);
            if (!reasoner.isConsistent()) {
                System.out.println(start + "inconsistent");
                continue;
            }
            for (OWLNamedIndividual who : ontology.getIndividualsInSignature()) {
                for (OWLClass kind : reasoner.getTypes(who, false).getFlattened())
                    if (!kind.isOWLThing()) System.out.println(start + kind.getIRI() + " " + who.getIRI());
                for (OWLObjectProperty link : ontology.getObjectPropertiesInSignature())
                    for (OWLNamedIndividual other : reasoner.getObjectPropertyValues(who, link).getFlattened())
                        System.out.println(start + link.getIRI() + " " + who.getIRI() + " " + other.getIRI());
            }
        }
    }
}
