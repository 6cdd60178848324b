"""One module an experiment, named here and holding its `EXPERIMENT`. Nothing heavy is imported."""

EXPERIMENTS = {
    "methods": "ours beside four tuned baselines, as curves and a verdict",
    "prompts": "words, picture and both",
    "guidance": "melody guidance off and on",
    "encoders": "CLIP, ViT and both (Table 5)",
    "genres": "genre to genre, with their similarity (Table 6)",
    "window": "the editing window (Figure 5)",
    "captions": "caption length, and a picture against its caption (Figure 7)",
    "cases": "spectrograms and players (Figures 9 to 15)",
    "study": "the five methods in both sessions of the listening study",
    "descriptions": "our words for each clip against its caption (MusePainter's Table 6)",
    "regeneration": "music made from those words against the clip (its Table 5)",
    "lengths": "the visual brief at 20, 50 and 70 tokens (its Figure 8)",
    "pictures": "pictures against emotion, usage, genre and feature (its Table 8)",
    "rewards": "LoRAs by their reward weight (its Figure 9); needs --image-model and --lora",
}
