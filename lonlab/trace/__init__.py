"""What a search visited, run by run."""
