"""The `fleetrisk` command. Nothing heavy is imported until the arguments are understood."""

from collections.abc import Sequence

from fleetrisk.cli.arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 2 bad config or input, 1 anything else."""
    arguments = vars(parser().parse_args(argv))

    from fleetrisk.cli import commands, console

    debug = arguments.pop("debug")
    with console.errors_as_messages(debug) as outcome, console.progress_bars():
        getattr(commands, arguments.pop("command"))(**arguments)
    return outcome.status
