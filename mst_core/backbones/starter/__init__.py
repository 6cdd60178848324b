"""The starter: a small flow model on a note-level latent, shipped with the package."""
