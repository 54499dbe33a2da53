"""The tabs on which parameters are tried, proposals weighed and versions brought back."""
