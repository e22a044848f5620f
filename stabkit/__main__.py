from stabkit.cli import console

raise SystemExit(console())
