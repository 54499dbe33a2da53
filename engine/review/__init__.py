"""Expert review and what follows from it: queue order, agreement, replay and proposals. No project."""
