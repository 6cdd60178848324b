"""The experiments, under the names that `settings.EXPERIMENTS` lists."""

from . import ablations, descriptions, genres, methods, painting

BY_NAME = {
    "methods": methods.METHODS,
    "prompts": ablations.PROMPTS,
    "guidance": ablations.GUIDANCE,
    "encoders": ablations.ENCODERS,
    "genres": genres.GENRES,
    "window": ablations.WINDOW,
    "captions": ablations.CAPTIONS,
    "cases": genres.CASES,
    "study": methods.STUDY,
    "descriptions": descriptions.DESCRIPTIONS,
    "regeneration": descriptions.REGENERATION,
    "lengths": painting.BRIEF_LENGTHS,
    "pictures": painting.PICTURES,
    "rewards": painting.REWARDS,
}
