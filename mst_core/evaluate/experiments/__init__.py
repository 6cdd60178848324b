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
}
