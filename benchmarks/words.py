"""How often the starter understands a wording that it was not trained on: python benchmarks/words.py

Each case is a prompt, a trait, and the options that a musician would accept. All are model-labelled.
"""

import torch

from mst_core.backbones.starter.backbone import SHIPPED, load_network
from mst_core.backbones.starter.director import Director
from mst_core.backbones.starter.latent import TRAIT_SIZES, by_trait
from mst_core.backbones.starter.palette import TRAITS
from mst_core.features.text import TEXT_WIDTH, embed_tokens

CASES = """
something a Steinway would play in a salon; chords; piano
face-melting metal riffage; groove; metal
late-night sax in a smoky bar; lead; saxophone
Ibiza nightclub anthem; groove; dance
rappers' beat from the nineties; groove; boom bap
a Jamaican sound system; groove; one drop
depressing, joyless piano; tone; dark|warm
gleeful, merry piano; tone; bright|brilliant
reggae played on a sitar; lead; sitar
rock without any drums; groove; none
SOLO CELLO!!!; lead; cello
a rodeo in Texas; groove; train|none
dancing in Havana; groove; latin
Mississippi bluesman; lead; harmonica|overdriven guitar|acoustic guitar
Super Mario on an old console; lead; square synth
huge pipes filling an abbey; chords; pipe organ
a ballerina turning on a wind-up box; chords; music box|celesta
the violins of a great orchestra; chords; strings
a busker strumming six steel strings; chords; acoustic guitar
moshpit; chords; distorted guitar|overdriven guitar
Berlin basement, machines all night; groove; dance
swinging trio with a bassist and a light drummer; groove; swing
a cathedral full of singers; chords; choir
weightless drifting textures; chords; synth pad
the climax of a superhero film; groove; toms
a samurai garden; chords; koto
tambores africanos; groove; hand drums|latin
musique de piano triste; chords; piano
sultry seventies soul groove; bass; electric bass
chart-topping summer single; groove; rock|dance
lone trumpeter at dawn; lead; trumpet
flautist with harpist; lead; flute
banjos on a porch; lead; banjo
accordionist by the Seine; lead; accordion
xylophones and wooden bars; lead; marimba
overdriven amps and a loud drummer; groove; rock|metal
"""


@torch.no_grad()
def main() -> None:
    director = load_network(Director(TEXT_WIDTH), SHIPPED, "director")
    cases = [line.split("; ") for line in CASES.strip().splitlines()]
    right = 0
    for prompt, trait, accepted in cases:
        odds = director(torch.zeros(1, sum(TRAIT_SIZES)), embed_tokens([prompt])[0])
        chosen = TRAITS[trait][int(by_trait(odds)[trait].argmax())]
        if chosen in accepted.split("|"):
            right += 1
        else:
            print(f"{prompt}: {trait} is {chosen}, not {accepted}")
    print(f"{right} of {len(cases)}")


if __name__ == "__main__":
    main()
