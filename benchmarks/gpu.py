"""Full-size models in ComfyUI, on a CUDA GPU: COMFYUI_PATH=ComfyUI python benchmarks/gpu.py

It needs ComfyUI 0.20.1 or later, 80 GB of VRAM and 100 GB of memory; with less, name a few runs.
The weights are random, which changes neither time nor memory, and ACE-Step's text encoders are
tiny. Each run is a model in one of `MODES`, in a process of its own. All of them first make one
short guided edit and one adapter gradient, to be compared with the model's first run. Then each is
timed alone.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "mst_core" / "demo" / "mst_demo.ogg"
MODES = {
    "resident": "--disable-dynamic-vram",
    "dynamic": "",  # ComfyUI's default
    "streamed": "",  # dynamic VRAM on a full card: no weight stays there
    "8gb": "--disable-dynamic-vram --lowvram",  # the process sees, and may take, only 8 GiB
}
RUNS = [
    *(f"ace:{mode}" for mode in MODES),
    "ace15:dynamic",
    "ace15:8gb",
    "maa3:dynamic",
    "maa3:8gb",
]
Figures = dict[str, Any]


def start_host(mode: str, folder: Path) -> Callable[[str], Any]:
    """Sets ComfyUI up as its server does. Returns a function that imports one of our modules."""
    sys.path[:0] = [os.environ["COMFYUI_PATH"], str(ROOT / "tests")]
    sys.argv = ["main.py", "--base-directory", str(folder), *MODES[mode].split()]
    sys.argv += os.environ.get("COMFYUI_FLAGS", "").split()
    (folder / "custom_nodes").mkdir(parents=True)
    import_module("main")
    import torch

    if mode == "streamed":
        import_module("comfy_aimdo.model_vbar").vbar_fault = lambda _: None
    if mode == "8gb":
        size = 8 * 2**30
        torch.cuda.set_per_process_memory_fraction(size / torch.cuda.mem_get_info()[1])
        torch.cuda.mem_get_info = lambda _=None: (size - torch.cuda.memory_reserved(), size)
    sys.modules["plugin"] = ModuleType("plugin")
    sys.modules["plugin"].__path__ = [str(ROOT)]
    return lambda name: import_module(f"plugin.{name}")


def ace_step(family: str, plugin: Callable[[str], Any]) -> Any:
    """At the sizes that the host detects in the released checkpoints."""
    import comfy.sd
    import comfy.supported_models
    import tiny_host
    import torch
    from comfy.ldm.ace.vae.music_dcae_pipeline import MusicDCAE

    device = comfy.model_management.get_torch_device()
    if family == "ace":
        sizes = {"num_layers": 24, "num_attention_heads": 20, "attention_head_dim": 128}
        sizes |= {"mlp_ratio": 2.5, "ssl_latent_dims": [1024, 768], "lyric_hidden_size": 1024}
        config = comfy.supported_models.ACEStep(tiny_host.CONFIGS[family][1] | sizes)
        stage = MusicDCAE(source_sample_rate=44_100)
    else:
        config = comfy.supported_models.ACEStep15({"audio_model": "ace1.5"})
        stage = comfy.sd.AudioOobleckVAE(strides=[2, 4, 4, 6, 10])
    config.set_inference_dtype(torch.bfloat16, None)
    network = config.get_model({}, device=torch.device("cpu"))
    tiny_host.filled(network.diffusion_model, device)
    for name, gain in tiny_host.filled(stage, device).named_parameters():
        if family == "ace15" and name.endswith(("original0", "weight_g")):
            gain *= 0.7  # or the residual blocks overflow
    parts = (
        tiny_host.patcher(network),
        tiny_host.tiny_clip(family),
        comfy.sd.VAE(stage.state_dict()),
    )
    return plugin("nodes.host.backbone").HostBackbone(*parts, "base")


class Trial:
    """One model in one mode."""

    def __init__(self, model: str, plugin: Callable[[str], Any], weights: Path) -> None:
        self.model, self.plugin, self.core = model, plugin, plugin("mst_core")
        if model == "maa3":
            load = plugin("nodes.load")
            load.folders.model_path = lambda _: weights
            self.backbone = load.LoadMakeAnAudio3.execute("random")[0]
        else:
            self.backbone = ace_step(model, plugin)
            self.backbone.fits_probe = False  # that of a random VAE is too poor to be used
        self.backbone.require_sound = lambda *_: None  # a random decoder may be faint

    def clip(self, duration_s: float) -> Any:
        demo = self.core.read_audio(DEMO)
        wave = demo.waveform.repeat(1, 1 + int(duration_s // demo.duration_s))
        return self.core.Audio(wave[:, : int(duration_s * demo.sample_rate)], demo.sample_rate)

    def edit(self, clip: Any, **settings: Any) -> Any:
        self.backbone.activate()
        chosen = self.core.EditSettings(**settings)
        return self.core.restyle(clip, "jazz", chosen, source="folk", backbone=self.backbone)

    def gradient(self) -> Any:
        """Of the training loss on two clips of 10 s, by an adapter's keys and values."""
        import torch

        kinds = self.plugin("mst_core.training.adapter.objectives").OBJECTIVES
        objective = {**kinds, "host": self.plugin("nodes.host.objective").HostObjective}[
            self.backbone.kind
        ]
        self.backbone.activate()
        objective = objective(self.backbone)
        example, mount = objective.prepare(self.clip(9.9), "jazz"), objective.mount
        lesson = self.plugin("mst_core.training.adapter.objective").TrainingExample
        with torch.inference_mode(False):
            example = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, example)
            generators = [torch.Generator().manual_seed(seed) for seed in range(3)]
            size = (2, len(mount.sites), 2, 4, mount.heads * mount.head_size)
            at = torch.randn(size, generator=generators.pop()).to(objective.device).requires_grad_()
            shown = self.plugin("mst_core.backbones.adapter.mount").ImageKeysValues(mount, *at)
            losses = objective.losses([lesson(example, True, own) for own in generators], shown)
            return torch.autograd.grad(losses.sum(), at)[0].cpu()

    def timed(self, mode: str) -> Iterator[tuple[str, Callable[[], Any]]]:
        """Each piece of work by name. An edit is of a clip that is already encoded."""
        short = self.clip(9.9)
        self.edit(short, steps=2, melody=0)
        yield "adapter gradient, 2 clips", self.gradient
        if mode == "streamed":
            return
        fast = {"melody": 0} if self.model == "ace15" else {}  # it has no mel to guide by
        yield "edit, 10 s", lambda: self.edit(short, **fast)
        yield "exact guidance, 10 s, 4 steps", lambda: self.edit(short, steps=4, guidance="exact")
        if self.model == "maa3":
            yield "paper, 10 s", lambda: self.edit(short, preset="paper")
        if mode != "resident":
            song = self.clip(120)
            self.edit(song, steps=2, melody=0)
            yield "edit, 120 s", lambda: self.edit(song, **fast)

    def call_ms(self, duration_s: float, rows: int) -> float:
        """The time of one call of the network, on a batch of `rows`."""
        backbone, times_s = self.backbone, []
        source, style = backbone.encode(self.clip(duration_s)), self.core.Style("jazz")
        x = source.latent
        if backbone.kind == "host":  # which batches the entries of a conditioning
            words = backbone.clip.encode_from_tokens_scheduled(
                backbone.clip.tokenize("jazz", lyrics="[instrumental]")
            )
            backbone = backbone.bringing({"target": words * rows}, None, None)
        else:
            x = x.expand(rows, -1, -1)

        def loop(velocities: Any) -> Any:
            times_s.extend(measured(lambda: velocities["target"](x, 0.5))[0]["s"] for _ in range(8))
            return source.latent

        backbone.run(source, {"target": backbone.condition(style, source)}, loop)
        return 1000 * min(times_s)


def measured(work: Callable[[], Any]) -> tuple[Figures, Any]:
    """The peak is that of torch's tensors, and of the weights in dynamic VRAM, which are not."""
    import torch
    from comfy import model_management

    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    result = work()
    torch.cuda.synchronize()
    elapsed_s, peak = time.perf_counter() - start, torch.cuda.max_memory_allocated()
    for patcher in filter(None, model_management.loaded_models()):
        if patcher.is_dynamic():
            peak += patcher.loaded_size() - patcher.model.model_loaded_weight_memory
    return {"s": elapsed_s, "peak_gb": peak / 1e9}, result


def child(run: str, folder: Path) -> None:
    model, mode = run.split(":")
    plugin = start_host(mode, folder / f"{model}-{mode}")
    import torch

    def report(name: str, figures: Figures, result: Any = None) -> None:
        notes = [note for note in getattr(result, "notes", ()) if "left out" in note]
        rounded = {key: round(value, 2) for key, value in figures.items()}
        print(run, name, json.dumps(rounded), *notes, file=sys.stderr, flush=True)

    with torch.inference_mode():
        trial = Trial(model, plugin, folder / "maa3")
        edited = trial.edit(trial.clip(4), steps=2, melody=1, guidance="exact")
        report("ready", {"moved": edited.moved}, edited)
        made = {"edit": edited.audio.waveform, "gradient": trial.gradient()}
        torch.save(made, folder / f"{model}-{mode}.pt")
        torch.cuda.empty_cache()
        print("ready", flush=True)
        input()
        for name, work in trial.timed(mode):
            report(name, *measured(work))
        if mode == "dynamic" and model != "ace15":  # whose batch rows leak into each other
            for duration_s in (9.9, 120) if model == "ace" else (9.9,):
                calls = {f"{rows} rows": trial.call_ms(duration_s, rows) for rows in (1, 3)}
                report(f"one call in ms, {duration_s:.0f} s", calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS, help="each a model:mode")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        return child(*arguments.runs, arguments.child)
    import torch
    from large import write_weights

    with tempfile.TemporaryDirectory() as scratch:
        folder, children = Path(scratch), {}
        for run in sorted(arguments.runs, key=lambda run: run.startswith("maa3")):
            if run.startswith("maa3") and not (folder / "maa3").exists():
                write_weights(folder / "maa3")
            command = [sys.executable, __file__, run, "--child", scratch]
            pipe = subprocess.PIPE
            children[run] = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        ready = [run for run, own in children.items() if "ready\n" in (own.stdout or ())]
        first: dict[str, dict] = {}
        for run in ready:
            made = torch.load(folder / f"{run.replace(':', '-')}.pt")
            for name, other in first.setdefault(run.split(":")[0], made).items():
                cosine = torch.cosine_similarity(made[name].flatten(), other.flatten(), 0, 1e-30)
                print(run, f"{name}: cosine {cosine:.4f} with the first run's", flush=True)
        for run in ready:
            children[run].communicate("\n")
    sys.exit(any(own.wait() for own in children.values()))


if __name__ == "__main__":
    main()
