"""usage: limited_llama.py LIBLLAMA MODEL data|addresses ROOM CELLS...

Runs a model in one context after another, with a limit of ROOM more bytes than the process has at
first, or none for 0. Prints how many it has taken after each.
"""

import re
import resource
import sys
from pathlib import Path

from llama_api import Llama

library, path, kind, room, *contexts = sys.argv[1:]
limit, field = {
    "data": (resource.RLIMIT_DATA, "VmData"),
    "addresses": (resource.RLIMIT_AS, "VmSize"),
}[kind]


def taken():
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


llama = Llama(library)
at_first = taken()
if int(room) > 0:
    resource.setrlimit(limit, (at_first + int(room),) * 2)
model = llama.load(path)
for cells in contexts:
    llama.decode_in_new_context(model, int(cells))
    print(taken() - at_first)
