"""The jobs on cervical cells: analysing images, keeping the outputs, and deriving verdicts from them."""
