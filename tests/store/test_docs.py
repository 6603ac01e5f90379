"""The examples in docs/stream.md."""

import re
import subprocess
from pathlib import Path

from tests.servers import wait_for
from tests.store.plant import status

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_stream_examples_do_what_the_page_says(store, worker, redis_url, require, monkeypatch):
    client = require("redis-cli", "valkey-cli")
    monkeypatch.setenv("REDIS_URL", redis_url)
    for code in examples("stream.md", "python"):
        exec(code, {})
    for script in examples("stream.md", "sh") + examples("alarms.md", "sh"):
        done = subprocess.run(
            ["sh", "-ec", script.replace("redis-cli", client)], capture_output=True, check=True
        )
        assert b"ERR" not in done.stdout
    wait_for(lambda: status(store).counts.entries == 7)
    counts = {"Pump 1": 1, "Pump 2": 1, "Pump 3": 2, "Pump 4": 1}
    wait_for(lambda: {asset.asset: asset.readings for asset in store.assets()} == counts)
    (letter,) = store.dead_letters.newest()
    assert f"\n{letter.reason}\n" in (DOCS / "stream.md").read_text()
