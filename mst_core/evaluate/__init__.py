"""The paper's experiments, run on a dataset's test split."""
