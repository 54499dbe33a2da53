"""Starts the window or a command."""

import sys


def main() -> None:
    from cli.app import run
    from engine.folders import start_log

    start_log()
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
