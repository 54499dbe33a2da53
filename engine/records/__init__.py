"""Records: from a table of measurements to a diagnosis for each row, by SupCon-MLP."""
