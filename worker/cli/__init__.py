"""The command line. Each command has a module, which only parses arguments and calls the other packages."""
