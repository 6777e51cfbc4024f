"""The same as `llmabm run lockdown`, with the same options."""

import sys

from llmabm.cli.main import main

if __name__ == "__main__":
    main(["run", "lockdown", *sys.argv[1:]])
