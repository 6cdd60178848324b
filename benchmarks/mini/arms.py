"""What is compared. No default or baseline was tuned on the held-out tunes.

An arm is keywords of `EditSettings`, and two of its own: `input` is what is scored or edited, and
`words` is how much the prompts say. Arms named "... at ..." are points on one method's curve.
"""

_PLAIN = {"preset": "remix", "sigma_max": 1, "sigma_min": 0}  # FlowEdit with no steering
_BASELINES = {"sdedit": 15, "inversion": 3, "rf-inversion": 3, "rf-edit": 3}  # and their cfg

ARMS: dict[str, dict] = {
    "the source": {"input": "source"},
    "the true answer": {"input": "answer"},
    "round trip": {"input": "round trip"},
    "from noise": {"input": "noise", "steps": 20},
    "default": {"strength": 0.85},
    "the makers' steps and cfg": {"steps": 60, "cfg": 15},
    "10 steps, cfg 4": {"steps": 10, "cfg": 4},
    "plain FlowEdit, cfg 4": _PLAIN | {"steps": 10, "cfg": 4},
    "remix": {"preset": "remix"},
    "paper": {"preset": "paper"},
    "style names only": {"words": "names"},
    **{f"strength {strength}": {"strength": strength} for strength in (0.3, 0.6, 1)},
    **{f"melody {melody}": {"melody": melody} for melody in (0, 1)},
    **{
        f"{method}{', guided' * (melody > 0)} at {strength}": {
            "method": method,
            "strength": strength,
            "melody": melody,
            "cfg": cfg,
            "steps": 10 if method == "rf-edit" else 20,  # its steps cost twice as much
        }
        for method, cfg in _BASELINES.items()
        for melody in (0, 0.6)
        for strength in (0.8, 0.95)
    },
    "sketch": {"input": "sketch"},
    "sketch, then sdedit": {"input": "sketch", "method": "sdedit", "strength": 0.5, "steps": 20},
    "sketch, then our edit": {"input": "sketch", "words": "no source", "strength": 0.4},
}
