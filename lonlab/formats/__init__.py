"""Read and write other tools' files, as described in docs/formats.md and docs/problems.md."""
