"""What a Python host can see of its own process. It runs in the host, with no other package."""

import os
import re
import resource
from pathlib import Path

OWN_VARIABLES = {"LD_PRELOAD", "ASAN_OPTIONS", "INNERTILE_RUN_TALLY", "_"}


def state():
    status = Path("/proc/self/status").read_text()
    files = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    locks = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    links = [link for link in Path("/proc/self/fd").iterdir() if link.exists()]
    return {
        "descriptors": [(link.name, str(link.readlink()).split(":")[0]) for link in links],
        "locks": sorted(lock[1:4] + lock[6:] for lock in locks if lock[4] == str(os.getpid())),
        "ignored and blocked signals": re.findall(r"Sig(?:Ign|Blk):.*", status),
        # glibc takes two signals of its own, beyond these, when it first starts a thread.
        "caught signals": int(re.search(r"SigCgt:\s+(\w+)", status)[1], 16) % 2**31,
        "settings": re.findall(r"(?:Umask|Cpus_allowed_list|THP_enabled|NoNewPrivs):.*", status),
        "libraries": sorted(f for f in files if ".so" in f and "innertile" not in Path(f).name),
        "limits": [resource.getrlimit(kind) for kind in range(16)],
        "variables": sorted(item for item in os.environ.items() if item[0] not in OWN_VARIABLES),
        "folder": str(Path.cwd()),
    }
