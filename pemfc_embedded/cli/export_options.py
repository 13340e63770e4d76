"""Options that export, verify and bench share."""

import click

from pemfc_embedded.cli.options import INPUT_FILE

target_option = click.option(
    "--target",
    type=click.Choice(["host", "cortex-m4", "cortex-m7", "cortex-m55", "rv32"], case_sensitive=False),
    default="host",
    show_default=True,
    help="The processor to build for.",
)
replayed_log_option = click.option(
    "--log", "log_path", type=INPUT_FILE, help="Replay this log in place of the built-in calls."
)
frozen_option = click.option("--frozen", is_flag=True, help="A voltage model that does not learn online.")
observer_option = click.option("--observer", is_flag=True, help="Add the health observer to a voltage model.")
