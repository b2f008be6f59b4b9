"""`python -m capmox_py` is the `capmox-py` command."""

from capmox_py.cli.main import main

main()
