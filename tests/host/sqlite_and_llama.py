"""usage: sqlite_and_llama.py LIBLLAMA MODEL. Holds a database open while it runs a model."""

import sqlite3
import subprocess
import sys
from pathlib import Path

from llama_api import Llama
from process_state import state


def elsewhere(statement):
    script = "import sqlite3, sys; c = sqlite3.connect('rows.db'); "
    script += "print(c.execute(sys.argv[1]).fetchall()); c.commit(); c.close()"
    return subprocess.check_output([sys.executable, "-c", script, statement], text=True)


for old in Path().glob("rows.db*"):
    old.unlink()
database = sqlite3.connect("rows.db", isolation_level=None)
database.executescript("pragma journal_mode=wal; create table t(x); insert into t values (1)")

llama = Llama(sys.argv[1])
llama.decode_in_new_context(llama.load(sys.argv[2]), 256)

seen = state()
assert seen["locks"]
elsewhere("select * from t")
database.execute("insert into t values (2)")
elsewhere("insert into t values (3)")
database.close()
print(seen, elsewhere("select x from t order by x"), sep="\n", end="")
