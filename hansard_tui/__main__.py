from hansard_tui.cli import script

script()
