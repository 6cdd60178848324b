"""Kinds of picture, how they feel, and the music that suits them. All model-labelled.

After a change here, run scripts/embed_scenes.py and then scripts/train_starter_adapter.py.
"""

from typing import NamedTuple


class SceneMusic(NamedTuple):
    subject: str  # as the user is told it
    valence: float
    energy: float
    music: str
    gloomy_music: str  # for when the light is against it
    examples: tuple[str, ...]  # what such a picture may show


def _scene(subject: str, valence: float, energy: float, music: str, examples: str) -> SceneMusic:
    """`music` may have a gloomy form after a slash. `examples` are separated by semicolons."""
    usual, _, gloomy = music.partition(" / ")
    return SceneMusic(subject, valence, energy, usual, gloomy or usual, (*examples.split("; "),))


# fmt: off
SCENES = (
    # Land, water and sky
    _scene("mountains", 0.6, 0.5, "orchestral strings / film score with strings",
           "snowy mountain peaks; a valley among mountains; rocky cliffs; a canyon; a great waterfall; "
           "a vast landscape seen from above; a rocky headland by the sea"),
    _scene("quiet water", 0.55, 0.15, "solo piano / nocturne, solo piano",
           "a still lake with reflections; a quiet pond; a misty river; a jetty and a rowing boat; "
           "a house by a lake"),
    _scene("a sunset", 0.6, 0.25, "pop ballad with piano / nocturne with piano and cello",
           "a sunset over the sea; a glowing evening sky; a sunrise on the horizon"),
    _scene("a beach", 0.8, 0.45, "calypso with steel drums / bossa nova with nylon guitar",
           "a sunny beach; palm trees in the tropics; turquoise water and white sand; a swimming pool; "
           "people surfing"),
    _scene("the seashore", 0.6, 0.3, "celtic music with flute and harp / ambient music with cello",
           "sand dunes and grass by the sea; waves on a cold, grey shore; a lighthouse"),
    _scene("a storm", 0.2, 0.75, "film score with french horn and war drums",
           "dark storm clouds; lightning; a tornado; a raging sea"),
    _scene("rain", 0.35, 0.2, "solo piano / nocturne, solo piano",
           "rain on a window; a lonely figure in the rain; bare trees in fog"),
    _scene("drops of water", 0.6, 0.2, "new age music with vibraphone / ambient music with electric piano",
           "a drop of water and ripples; dew drops in close-up; soap bubbles"),
    _scene("a forest", 0.55, 0.25, "celtic music with harp / fantasy score with oboe",
           "a green forest; a path through the woods; moss, ferns and mushrooms; a stream in a forest"),
    _scene("autumn", 0.5, 0.25, "chamber music with oboe / chamber music with cello",
           "autumn leaves; trees in autumn colours"),
    _scene("a jungle", 0.6, 0.5, "world music with pan flute and hand drums",
           "a tropical rainforest; a parrot; monkeys in the trees"),
    _scene("a meadow", 0.75, 0.3, "folk with acoustic guitar / folk with acoustic guitar and cello",
           "a green meadow; rolling hills and fields; a country road; a field of wild flowers; "
           "a lone tree in a field"),
    _scene("leaves", 0.65, 0.2, "new age music with flute / new age music with harp",
           "green leaves in close-up; blades of grass; a potted plant; dandelion seeds"),
    _scene("sunny flowers", 0.85, 0.35, "folk with acoustic guitar / folk with nylon guitar",
           "a daisy; sunflowers; a yellow flower"),
    _scene("rich flowers", 0.75, 0.3, "chamber music with violin and harp / chamber music with cello",
           "a red rose; an orange flower; tulips; a bouquet of flowers"),
    _scene("pale blossom", 0.75, 0.2, "fantasy score with flute and harp / nocturne with harp",
           "pink blossom; a white flower; purple and blue flowers; a flower garden"),
    _scene("a desert", 0.5, 0.35, "middle eastern music with sitar / ambient music with sitar",
           "desert sand dunes; camels; the pyramids of Egypt"),
    _scene("snow and ice", 0.55, 0.2, "new age music with celesta / ambient music with celesta",
           "a snowy winter landscape; ice crystals and frost; an iceberg; penguins on the ice"),
    _scene("the sky", 0.75, 0.3, "dream pop with electric guitar / ambient music with synth pad",
           "white clouds in a blue sky; a hot air balloon; a rainbow; an airliner in the sky"),
    _scene("space", 0.5, 0.2, "ambient music with synth pad",
           "a starry night sky; a galaxy or nebula; a planet; the moon; the northern lights; an astronaut"),
    _scene("the deep sea", 0.55, 0.2, "ambient music with electric piano / ambient music with synth pad",
           "fish on a coral reef; a jellyfish; a whale under water"),
    _scene("fire", 0.2, 0.9, "heavy metal with distorted guitar",
           "raging flames; an erupting volcano; an explosion; a burning hellscape"),
    # Animals
    _scene("a farm", 0.7, 0.35, "country folk with acoustic guitar / blues with acoustic guitar",
           "a farm; cows or sheep in a pasture; a horse; poultry in a farmyard; a harvest of hay or wheat; "
           "farm machinery; a wooden cabin in the countryside; a village of cottages; a windmill"),
    _scene("pets", 0.8, 0.45, "cartoon music with clarinet / jazz ballad with vibraphone",
           "a pet cat; a pet dog; a squirrel, mouse or hamster; a fox"),
    _scene("small creatures", 0.7, 0.45, "cartoon music with pizzicato strings",
           "a beetle on a plant; a butterfly; a bee; a frog; a snail"),
    _scene("songbirds", 0.75, 0.35, "classical music with flute / classical music with oboe",
           "a small bird on a branch; ducks or swans"),
    _scene("noble animals", 0.55, 0.55, "orchestral strings / film score with strings",
           "a bird of prey; a stag; a wolf; a bear"),
    _scene("the savannah", 0.65, 0.55, "african music with marimba",
           "a lion or leopard; elephants; giraffes and zebras; African dancers"),
    _scene("dangerous creatures", 0.2, 0.75, "heavy metal with distorted guitar",
           "a venomous spider or scorpion; a snake baring its fangs; a shark; a crocodile"),
    # Buildings and rooms
    _scene("a church", 0.5, 0.2, "hymn on pipe organ / church music on pipe organ",
           "a church; the inside of a cathedral; stained glass; a Christian cross; a bell tower; "
           "an abbey with Gothic arches; a priest; a religious painting of saints and angels; a bible"),
    _scene("a castle or monument", 0.55, 0.45, "orchestral strings / film score with strings",
           "a castle; a fortress on a hill; ancient ruins; an old stone bridge; a triumphal monument; "
           "a fantasy kingdom"),
    _scene("a palace", 0.65, 0.4, "baroque music with harpsichord / baroque music with cello",
           "a baroque palace; an ornate ballroom; an old master's portrait of a noble; a marble statue"),
    _scene("ships", 0.55, 0.5, "orchestral strings / film score with strings",
           "a tall sailing ship; a ship on the open sea; a shipwreck in a storm; an airship"),
    _scene("east Asia", 0.6, 0.25, "japanese music with koto / japanese music with koto and pan flute",
           "a Japanese temple or pagoda; a woman in a kimono; a Chinese ink painting; an ukiyo-e print; "
           "a bamboo grove"),
    _scene("India or the Middle East", 0.6, 0.45, "indian music with sitar",
           "a mosque; an Indian temple; a bazaar with spices and carpets; a woman in a sari"),
    _scene("a quiet room", 0.55, 0.15, "solo piano / nocturne, solo piano",
           "a living room with a sofa; a bedroom; shelves of books; a desk with a lamp; a window with curtains; "
           "an empty chair; candlelight; a still life; a piano; a cosy room full of plants"),
    _scene("a park", 0.6, 0.2, "solo piano / nocturne, solo piano",
           "a quiet park; an empty avenue of trees"),
    _scene("an old town", 0.7, 0.4, "french musette with accordion / tango with accordion",
           "a cobbled street in an old European town; the Eiffel Tower; a canal in Venice; a street market"),
    _scene("a city", 0.55, 0.55, "swing jazz with saxophone / film noir jazz with trumpet",
           "a busy city street; taxis and buses downtown; a skyline of skyscrapers; a city street at night; "
           "a railway station; a vintage car"),
    _scene("a bar or cafe", 0.6, 0.4, "jazz with saxophone / slow jazz with saxophone",
           "a bar; a cafe with tables; a cup of coffee; wine; a cocktail; a glass of beer; "
           "people dining out; a billiard room; a late-night diner"),
    _scene("a neon city", 0.5, 0.7, "electronic synthwave with synthesizers",
           "a cyberpunk city with neon lights; a retro 1980s neon grid; a glowing neon sign; "
           "a pink and purple vaporwave scene"),
    _scene("the street", 0.5, 0.65, "hip hop with piano / trap beat",
           "a graffiti wall; a rapper; streetwear and trainers; a basketball court; a skateboarder"),
    _scene("a haunted place", 0.12, 0.4, "horror score with strings and choir",
           "a haunted house; a graveyard at night; a ghost; an abandoned, decaying building; a dark cave"),
    # Machines
    _scene("electronics", 0.5, 0.75, "electronic dance music with synthesizers / techno with synthesizers",
           "a computer; a circuit board; an electronic device with buttons and a display; loudspeakers and hi-fi; "
           "a smartphone; glowing code on a screen; a games console; an amusement arcade"),
    _scene("science fiction", 0.45, 0.7, "electronic music with synthesizers / techno with synthesizers",
           "a robot; a giant mecha; a cyborg with cables; a spaceship; a futuristic city"),
    _scene("industry", 0.35, 0.65, "industrial techno",
           "a factory with pipes and chimneys; gears and engines; cranes on a building site"),
    _scene("pixel art", 0.7, 0.65, "chiptune", "8-bit pixel art; a retro video game"),
    _scene("speed and sport", 0.65, 0.85, "rock with electric guitar / hard rock with electric guitar",
           "a sports car; a motorcycle; a motor race; athletes in a stadium; a skier; a lorry on a highway"),
    _scene("war", 0.15, 0.85, "heavy metal with distorted guitar",
           "a gun; military vehicles and heavy weapons; soldiers in battle; an axe or a blade; a power saw; "
           "a fighter jet; warriors fighting"),
    # Stories
    _scene("skulls and monsters", 0.12, 0.8, "heavy metal with distorted guitar",
           "a skull; a skeleton; a demon; a horrifying monster; a heavy metal album cover; an evil sorcerer; "
           "an army of orcs"),
    _scene("heroes", 0.5, 0.7, "epic film score with strings and french horn",
           "a knight in armour; a superhero; a dragon; an action film's poster"),
    _scene("a fairy tale", 0.7, 0.35, "fantasy score with flute and harp / fantasy score with celesta",
           "a fairy or an elf; an enchanted glowing forest; a unicorn; a princess"),
    _scene("the wild west", 0.55, 0.5, "country with banjo / blues with harmonica",
           "a cowboy; a wild west town; cacti and red mesas"),
    _scene("childhood", 0.85, 0.25, "lullaby on a music box",
           "a teddy bear; children's toys; a baby; a cot in a nursery; baby clothes; a doll; "
           "a cute pastel cartoon animal; sweets and lollipops; a piggy bank; a carousel"),
    _scene("Christmas", 0.85, 0.35, "christmas music with glockenspiel and music box",
           "Christmas decorations; Santa Claus; a snow globe; wrapped presents"),
    _scene("anime", 0.75, 0.6, "j-pop with synthesizer / pop ballad with piano",
           "a portrait of an anime girl; a portrait of an anime boy"),
    _scene("a cartoon", 0.8, 0.6, "cartoon music with marimba",
           "a funny cartoon character; a clown at the circus; a comic strip"),
    # People
    _scene("a portrait", 0.6, 0.3, "R&B with electric piano / pop ballad with piano and cello",
           "a portrait of a woman; a portrait of a man"),
    _scene("sorrow", 0.2, 0.2, "chamber music with cello",
           "a sad person crying; the weathered face of an old person; an old sepia photograph"),
    _scene("love", 0.8, 0.3, "pop ballad with piano and strings",
           "a wedding; a couple in love; red hearts"),
    _scene("friends and fashion", 0.8, 0.6, "pop / indie pop",
           "a group of smiling friends; a fashion model in colourful clothes; a selfie; cosmetics and handbags; "
           "children playing"),
    _scene("evening dress", 0.6, 0.4, "jazz with saxophone / slow jazz with saxophone",
           "a gentleman in a suit and hat; a black and white film noir still; a jazz musician; a saxophone"),
    _scene("a party", 0.75, 0.9, "electronic dance music with synthesizers",
           "a DJ in a nightclub; a dancing crowd under lasers; fireworks"),
    _scene("disco", 0.8, 0.75, "disco funk with brass", "a disco ball; 1970s fashion; pop art"),
    _scene("a rock band", 0.55, 0.85, "rock with electric guitar",
           "a rock band on stage; an electric guitar; a punk with tattoos"),
    _scene("an orchestra", 0.6, 0.45, "orchestral strings", "an orchestra; a violin; a ballet dancer"),
    _scene("a campfire", 0.7, 0.3, "folk with acoustic guitar",
           "an acoustic guitar; a tent and a campfire; peasants at work; rustic wooden planks"),
    _scene("a carnival", 0.85, 0.8, "salsa with trumpet / flamenco with nylon guitar",
           "a carnival parade; Latin dancers; a colourful Mexican fiesta"),
    _scene("Jamaica", 0.8, 0.5, "reggae / dub", "a Rastafarian with dreadlocks; the colours of Jamaica"),
    # Things and shapes
    _scene("food", 0.75, 0.35, "bossa nova with nylon guitar / lounge jazz with piano",
           "a plate of food; fruit and vegetables; a cake; a kitchen"),
    _scene("bold shapes", 0.6, 0.65, "house music with synthesizers / techno with synthesizers",
           "a bold geometric pattern; an abstract 3D render; a fractal; a logo"),
    _scene("soft colours", 0.6, 0.15, "ambient music with synth pad",
           "a soft colour gradient; a plain blank background; blurred lights"),
    _scene("modern art", 0.55, 0.55, "psychedelic rock with organ",
           "an abstract expressionist painting; swirling psychedelic colours; a surreal collage"),
    _scene("work", 0.55, 0.3, "lo-fi hip hop with electric piano",
           "a page of text; a chart or diagram; an office; a modern building; a household object"),
)
# fmt: on
