"""The captions through which pictures and music are compared.

Each is something that a picture can show and music can sound like. They are model-written. Scores
are comparable only within one version, so any change here is a new version.
"""

CAPTIONS_VERSION = 1
CAPTIONS = (
    # Moods
    "calm and peaceful, like a still lake at dawn",
    "joyful and bright, like a sunny summer day",
    "sad and lonely, like rain on a grey street",
    "dark and ominous, like a storm gathering at night",
    "furious and violent, like fire and destruction",
    "tender and romantic, like a candlelit evening",
    "playful and silly, like a children's cartoon",
    "eerie and frightening, like a haunted house",
    "grand and heroic, like mountains and a great battle",
    "dreamy and floating, like clouds and soft mist",
    "nostalgic and warm, like an old faded photograph",
    "tense and urgent, like a chase through the city",
    "solemn and sacred, like the inside of a cathedral",
    "cold and sparse, like an empty field of snow",
    "festive and crowded, like a street carnival",
    "mysterious and magical, like an enchanted forest",
    # Places and occasions
    "a neon nightclub with a dancing crowd",
    "a smoky late-night bar with a small band",
    "a gilded concert hall with a full symphony",
    "a stadium rock concert with blazing lights",
    "a campfire singalong in the countryside",
    "a tropical beach with palm trees and steel pans",
    "a dusty western ranch with banjos and fiddles",
    "a graffiti-covered block with rappers and turntables",
    "a royal baroque ballroom with courtly dancers",
    "a military parade with a marching brass band",
    "a retro arcade game with pixels and bleeps",
    "a futuristic factory of robots and machines",
    "the vast emptiness of outer space, with slow drones",
    "a quiet temple garden with bamboo flutes",
    "a desert caravan with hand drums and lutes",
    "a cosy cafe with soft, relaxed background tunes",
    "a fiery Latin fiesta with salsa dancers",
    "a gospel choir singing with raised hands",
    "a baby asleep in a softly lit nursery",
    "a glittering disco with funky dancers",
    "a medieval village fair with pipers",
    "a weary blues singer on a wooden porch",
    "a colourful pop star singing on stage",
    "a lone pianist in an empty room",
)
