"""The `sgdatlas` command."""

from typing import Annotated

import typer

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("sgdatlas"))
        raise typer.Exit


@cli.callback()
def main(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """How SGD learns in high dimensions: theory and exact simulation, live."""


@cli.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 5006,
    show: Annotated[bool, typer.Option("--show", help="Open it in a browser.")] = False,
) -> None:
    """Serve the dashboard to this machine only."""
    # Imported here so that --help does not wait for Panel and numba.
    from sgdatlas_app.server import PortError, serve_locally

    try:
        serve_locally(port, show)
    except PortError as error:
        typer.echo(error, err=True)
        raise typer.Exit(1) from None
