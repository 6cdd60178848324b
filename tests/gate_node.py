"""A node for the test server that holds a run until the test lets it go on."""

import time
from pathlib import Path


class WaitForFile:
    RETURN_TYPES, FUNCTION, CATEGORY = ("AUDIO",), "wait", "test"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"audio": ("AUDIO", {}), "path": ("STRING", {})}}

    def wait(self, audio, path):
        deadline = time.monotonic() + 300
        while not Path(path).exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        return (audio,)


NODE_CLASS_MAPPINGS = {"WaitForFile": WaitForFile}
