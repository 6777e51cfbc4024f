"""The same as `llmabm run lockdown`, with the same options."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv[1:1] = ["run", "lockdown"]
    runpy.run_module("llmabm", run_name="__main__")
