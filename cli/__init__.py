"""The command line: arguments in, one engine call, results out."""
