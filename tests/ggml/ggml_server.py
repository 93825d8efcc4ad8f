"""A llama-server with or without the plug-in."""

from ggml_programs import environment
from llama_server import started


def serving(programs, path, *options, plugin=True, **settings):
    command = [programs.bin / "llama-server", "-m", path, "--parallel", 4, *options]
    return started(command, environment(programs.trace if plugin else None, **settings))
