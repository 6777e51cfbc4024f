"""The same as `llmabm run neighbourhood`, with the same options."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv[1:1] = ["run", "neighbourhood"]
    runpy.run_module("llmabm", run_name="__main__")
