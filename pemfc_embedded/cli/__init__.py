"""The `pemfc` command. Command modules import heavy libraries inside their functions, to start fast."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from pemfc_embedded import __version__
from pemfc_embedded.cli import commands
from pemfc_embedded.errors import PemfcError


class UserMistake(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Command `name` is the function `name` in `commands/name.py`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(import_module(f"{commands.__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII terminal cannot show ° or µ
            sys.stdout.reconfigure(errors="replace")
        try:
            return super().invoke(ctx)
        except PemfcError as error:
            raise UserMistake(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pemfc")
def main() -> None:
    """Fit a fuel-cell model to a log, and export it as verified C firmware. Try `pemfc demo`."""
