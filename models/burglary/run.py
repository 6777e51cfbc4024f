"""The same as `llmabm run burglary`, with the same options."""

import sys

from llmabm.cli.main import main

if __name__ == "__main__":
    main(["run", "burglary", *sys.argv[1:]])
