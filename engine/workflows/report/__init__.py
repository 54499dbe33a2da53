"""Case reports: gathering what each engine has found, signing it, and printing it."""
