"""The entry point. Commands import fastpac only when they run, which keeps --help quick."""

import io
import logging
import sys
from collections.abc import Sequence

import click

from fastpac_cli.bandit import bandit
from fastpac_cli.bench import bench
from fastpac_cli.budget import budget
from fastpac_cli.certify import certify
from fastpac_cli.compare import compare
from fastpac_cli.flags import flags_of, with_flags
from fastpac_cli.guard import guarded
from fastpac_cli.learn import learn
from fastpac_cli.output import BAD_INPUT, FAILED, INTERRUPTED, printable, showing_warnings
from fastpac_cli.rank import rank
from fastpac_cli.select import select
from fastpac_cli.show import show
from fastpac_cli.solve import solve
from fastpac_cli.sweep import sweep
from fastpac_cli.warm import warm

_COMMANDS = bandit, bench, budget, certify, compare, learn, rank, select, show, solve, sweep, warm


@click.group(
    commands=list(map(guarded, _COMMANDS)),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="fastpac")
def fastpac() -> None:
    """Find a near-best option or policy, and prove how sure you are.

    \b
    Example:
      fastpac bandit --means 0.5,0.45,0.43,0.4 --epsilon 0.01 --runs 1000
    """


class _CompileNotice(logging.Handler):
    """Explains the one long wait, once."""

    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            click.echo(f"Warning: {record.getMessage()}", err=True)
        elif not self.said:
            self.said = True
            click.echo("Compiling kernels on first use; later runs start quickly.", err=True)


def _complain(message: str, status: int) -> int:
    click.echo(f"Error: {printable(message)}", err=True)
    return status


def _dispatch(arguments: Sequence[str] | None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    command = fastpac.commands.get(words[0]) if words else None
    flags: dict[str, str] = {}
    try:
        if command is not sweep:  # a study file has Python's names
            flags = flags_of(command)
        with showing_warnings(flags):
            return fastpac.main(arguments, "fastpac", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return BAD_INPUT
    except click.ClickException as error:
        return _complain(error.format_message(), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
    except MemoryError:
        return _complain("there is not enough memory for this job", FAILED)
    except OSError as error:
        return _complain(str(error), FAILED)
    except Exception as error:
        from fastpac import FastpacError

        if not isinstance(error, FastpacError):
            raise
        is_input = isinstance(error, ValueError | TypeError)
        return _complain(with_flags(str(error), flags), BAD_INPUT if is_input else FAILED)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log, notice = logging.getLogger("fastpac.compile"), _CompileNotice()
    log.setLevel(logging.INFO)
    log.addHandler(notice)
    try:
        return _dispatch(arguments)
    finally:
        log.removeHandler(notice)
