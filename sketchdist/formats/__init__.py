"""Finding sketch files (`sources.find`) and reading them (`read.read_file`), with one reader for each format."""
