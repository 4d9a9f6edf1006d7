"""The `skep` command."""

import signal
import sys

from skep import _skep


def main() -> None:
    # The command watches for Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _skep.main(["skep", *sys.argv[1:]])


if __name__ == "__main__":
    main()
