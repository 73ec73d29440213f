"""The command line. Each command is a thin face on one or two public calls."""
