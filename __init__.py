"""The ComfyUI plugin's entry point. ComfyUI imports this folder by its path."""

from .nodes import comfy_entrypoint

WEB_DIRECTORY = "web"
__all__ = ["WEB_DIRECTORY", "comfy_entrypoint"]
