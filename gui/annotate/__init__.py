"""Drawing and editing annotations. `editor.AnnotationEditor` is the way in."""
