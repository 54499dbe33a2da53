from cli.options import FieldOption, ModelOption  # noqa
from cli.output import Printer, close_batch, figures_row, figures_text, show_line  # noqa
