"""One module for each command, in a folder for each job. `JOBS` in `deck.cli.main` lists them."""
