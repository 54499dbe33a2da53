"""`evidia review`."""

import typer

from cli import review_evolution, review_retrain, review_rounds, review_rules, review_verdicts

app = typer.Typer(help="Review results, and improve the models from the verdicts.", no_args_is_help=True)
app.add_typer(review_rounds.app)
app.add_typer(review_verdicts.app)
app.add_typer(review_evolution.app)
app.add_typer(review_rules.app)
app.add_typer(review_retrain.app)
