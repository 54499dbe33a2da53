"""The Retrain tab of the Review workspace."""
