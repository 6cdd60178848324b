"""MusePainter's three kinds of preference, and the choices that go with them."""

# Each one's weight in equation 14: where the paper's sweep (Figure 9) peaks.
REWARD_WEIGHTS = {"emotion": 0.3, "content": 0.5, "creativity": 0.7}
AXES = tuple(REWARD_WEIGHTS)
ENCODERS = ("clip", "vit")
SIDES = (32, 448)  # the least and greatest size at which an encoder looks at a picture
PRECISIONS = ("auto", "bfloat16", "float16", "float32")
LORA_KIND, LORA_VERSION = "image-lora", 1  # in the header of a LoRA tuned to one axis
