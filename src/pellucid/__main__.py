"""Lets `python -m pellucid` stand in for the `pellucid` command."""

from pellucid.cli.app import main

main()
