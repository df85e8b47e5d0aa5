"""The `tokengraft` command. Each subcommand imports what it needs, so that `--help` is instant."""

import os
import sys
from collections.abc import Sequence

from tokengraft._cli.arguments import explain_unknown, parser
from tokengraft._support.errors import InputError, RunError
from tokengraft._support.process import exit_at_once, skip_needless_work
from tokengraft._support.progress import say


def command() -> None:
    """`main` as a whole process."""
    main()
    exit_at_once()


def main(argv: Sequence[str] | None = None) -> None:
    arguments, unknown = parser().parse_known_args(argv)
    skip_needless_work()
    try:
        if unknown:
            raise InputError(explain_unknown(unknown[0], arguments))
        print(arguments.action(arguments), flush=True)
    except InputError as error:
        _fail(error, 2)
    except BrokenPipeError:  # the reader, say `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RunError, OSError) as error:
        _fail(error, 1)
    except MemoryError:
        _fail("Out of memory. Set max_words to drop the rarest words, or use fewer workers.", 1)
    except KeyboardInterrupt:
        _fail("Interrupted. No output is half written, and the same command resumes the work.", 130)


def _fail(message: object, code: int) -> None:
    say(f"tokengraft: {message}")
    sys.exit(code)
