"""Options in, summary out. Each command imports what it needs only once it runs."""

import io
import signal
import sys

import typer

from sinospect.cli import (
    calibrate_command,
    detect_command,
    experiments,
    grabcut_command,
    porosity_command,
    reconstruct,
    segment_command,
    undistort_command,
)
from sinospect.errors import InputError

app = typer.Typer(
    help="Find, separate and measure defects directly in CT sinograms.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    detect_command.detect,
    reconstruct.reconstruct,
    segment_command.segment,
    porosity_command.porosity,
    grabcut_command.grabcut,
    calibrate_command.calibrate,
    undistort_command.undistort,
):
    app.command()(command)
for step in (experiments.run, experiments.simulate, experiments.train, experiments.evaluate):
    app.command(context_settings={"ignore_unknown_options": True})(step)


def main() -> None:
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)  # tidy up, as after Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that are not UTF-8
    try:
        app(prog_name="sinospect", windows_expand_args=False)  # it would undo quoted patterns
    except InputError as error:
        _refuse(str(error))
    except MemoryError:
        _refuse("there is not enough memory; crop or bin the input")
    except OSError as error:
        _refuse(
            f"{error.filename or 'output'}: {error.strerror or error}; "
            "check the path, its permissions and the free space"
        )


def _refuse(message: str) -> None:
    typer.echo(f"error: {' '.join(message.splitlines())}", err=True)
    sys.exit(2)
