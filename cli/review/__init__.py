"""`evidia review`: its commands, in the order of its help."""

import typer

from cli.review import evolution, retrain, rounds, rules, validation, verdicts

_GIVING = (
    "The name alone will do for an image of one tile or one cell. A verdict on an item of its reviewer's "
    "open round answers that round. JSON keys: as for `verdicts`."
)

app = typer.Typer()
app.command("list")(rounds.list_queue)
app.command("start")(rounds.start)
app.command("next")(rounds.next_items)
app.command("rounds")(rounds.list_rounds)
app.command("agreement")(rounds.agreement)
app.command(
    "settle", help="Settle a difference: this verdict stands over those given so far.", epilog=_GIVING
)(verdicts.give)
app.command("give", help="Give a verdict. Giving another on the same item amends it.", epilog=_GIVING)(
    verdicts.give
)
app.command("flag")(verdicts.flag)
app.command("withdraw")(verdicts.withdraw)
app.command("import")(verdicts.import_table)
app.command("verdicts")(verdicts.verdicts)
app.command("differences")(verdicts.differences)
app.command("set")(evolution.set_)
app.command("parameters")(evolution.parameters)
app.command("limits")(evolution.limits)
app.command("history")(evolution.history)
app.command("revert")(evolution.revert)
app.command("undo")(evolution.undo)
app.command("propose")(evolution.propose)
app.command("apply")(evolution.apply)
app.command("reject")(evolution.reject)
app.command("rules")(rules.rules)
app.command("rule")(rules.rule)
app.command("grid")(rules.grid)
app.command("pack")(rules.pack)
app.command("unpack")(rules.unpack)
app.command("classes")(retrain.classes)
app.command("retrain")(retrain.retrain)
app.command("promote")(retrain.promote)
app.command("validate")(validation.validate)
