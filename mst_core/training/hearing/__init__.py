"""Training the networks that hear a lead sheet."""
