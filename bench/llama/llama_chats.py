"""Times llama-server with drafting and with several chats, on SmolLM2-1.7B in Q4_K_M."""

import argparse
import functools
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from llama_accuracy import model_file
from llama_programs import add_common_options, environment_for, install, parse, versions
from llama_server import Server, started
from llama_turns import OURS, STOCK

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
import harness

TITLE = "L3: llama-server, generated tokens a second"
COLUMNS = ["use", "chats", "stock", "Innertile", "over stock"]
TOKENS = 64
TASKS = [
    f"Write a Python function that {job}."
    for job in (
        "merges two sorted lists",
        "counts the words of a file",
        "finds the primes below n",
        "multiplies two matrices",
        "reverses a linked list",
        "parses a date",
        "does a binary search",
        "flattens a nested list",
    )
]


def tokens_a_second(server: Server, chats: int) -> float:
    """Counts all chats' tokens, from the requests to the last answer."""

    def chat(task: str) -> int:
        body = {"messages": [{"role": "user", "content": task}], "max_tokens": TOKENS}
        answer = server.ask("/v1/chat/completions", body | {"temperature": 0, "ignore_eos": True})
        return int(answer["usage"]["completion_tokens"])

    with ThreadPoolExecutor(chats) as pool:
        start = time.perf_counter()
        return sum(pool.map(chat, TASKS[:chats])) / (time.perf_counter() - start)


def add_rows(
    table: harness.SavedTable,
    options: argparse.Namespace,
    use: str,
    counts: tuple[int, ...],
    flags: list[object],
) -> None:
    install(options.folder, "server")
    command = [options.folder / "host/bin/llama-server", "-t", options.threads, *flags]
    command += ["-m", model_file(options.folder, "smollm2-1.7b", "Q4_K_M")]
    command += ["-c", 256 * max(counts), "--parallel", max(counts)]
    with ExitStack() as stack:
        servers = {
            side: stack.enter_context(started(command, environment_for(plugin)))
            for side, plugin in ((STOCK, None), (OURS, options.plugin))
        }
        for chats in counts:
            turns = {
                side: functools.partial(tokens_a_second, server, chats)
                for side, server in servers.items()
            }
            # The first round leaves the prompts in the servers' caches.
            rates = {s: r[1:] for s, r in harness.alternate(turns, 1 + options.rounds).items()}
            figures = (harness.figure(rates[side], "{:.1f}") for side in (STOCK, OURS))
            gain = harness.times(harness.ratios(rates[OURS], rates[STOCK]))
            table.add(use, str(chats), *figures, gain)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/llama/chats", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    add_common_options(parser)
    options = parse(parser, "chats")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    drafting = ["--spec-type", "draft-simple", "--spec-draft-n-max", 7]
    drafting += ["-md", model_file(options.folder, "smollm2", "Q8_0")]
    table = harness.SavedTable(TITLE, options.threads, COLUMNS, options.json, versions(options))
    add_rows(table, options, "plain", (1, 4, 8), [])
    add_rows(table, options, "SmolLM2-135M drafts up to 7 tokens", (1,), drafting)


if __name__ == "__main__":
    main()
