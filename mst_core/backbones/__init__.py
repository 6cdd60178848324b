"""The flow models that the sampler edits with."""
