"""What is measured from sound, words or a picture."""
