"""What is compared. No default or baseline was tuned on the held-out tunes.

An arm is keywords of `EditSettings`, and two of its own: `input` is what is scored or edited, and
`words` is how much the prompts say. Arms named "... at ..." are points on one method's curve.
"""

# Each baseline's `cfg`, steps and strengths. RF-Edit's steps cost twice as much as the others'.
_BASELINES = {
    "sdedit": (15, 20, (0.65, 0.8)),
    "inversion": (4, 20, (0.85, 0.95)),
    "rf-inversion": (4, 20, (0.85, 0.95)),
    "rf-edit": (4, 10, (0.9, 0.97)),
}

ARMS: dict[str, dict] = {
    "the source": {"input": "source"},
    "the true answer": {"input": "answer"},
    "round trip": {"input": "round trip"},
    "from noise": {"input": "noise", "steps": 20},
    "default": {"strength": 0.85},
    "the makers' steps": {"steps": 60},
    "no cfg": {"cfg": 1},
    "a tail": {"sigma_min": 0.65},
    "remix": {"preset": "remix"},
    "paper": {"preset": "paper"},
    "source left empty": {"words": "heard source"},
    **{f"strength {strength}": {"strength": strength} for strength in (0.3, 0.6, 1)},
    **{f"melody {melody}": {"melody": melody} for melody in (0, 1)},
    **{
        f"{method}{', guided' * (melody > 0)} at {strength}": {
            "method": method,
            "strength": strength,
            "melody": melody,
            "cfg": cfg,
            "steps": steps,
        }
        for method, (cfg, steps, strengths) in _BASELINES.items()
        for melody in (0, 0.6)
        for strength in strengths
    },
    "sketch": {"input": "sketch"},
    "sketch, then polish": {"input": "sketch", "words": "no source", "strength": 0.4},
}
