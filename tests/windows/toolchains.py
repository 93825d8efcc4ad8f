"""Builds and inspects Windows programs, as users of MinGW and of MSVC would."""

import re
import subprocess

MINGW_C = "x86_64-w64-mingw32-gcc-posix"
MINGW_CXX = "x86_64-w64-mingw32-g++-posix"


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def exports(path):
    return re.findall(r"^  Name: (\S+)$", run("llvm-readobj-22", "--coff-exports", path), re.M)


def imported_libraries(path):
    names = re.findall(r"^  Name: (\S+)$", run("llvm-readobj-22", "--coff-imports", path), re.M)
    return {name.lower() for name in names}
