"""Nuclei in sections: find, outline, type and measure them, in H&E and in immunostains."""
