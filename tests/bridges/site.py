"""A real Redis with bridges on it, and a look at what they have written."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path

import redis
from paho.mqtt.publish import multiple

from somwatch_service.bridges.bridge import Bridge, load_feeds
from somwatch_service.store import DEFAULT_STREAM, Store, Unavailable
from tests.servers import running, wait_for

SOMWATCH = Path(sys.executable).with_name("somwatch")
DURABLE = ("--appendonly", "yes", "--appendfsync", "always")


class Site:
    def __init__(self, folder, redis_url, streams=()):
        self.folder, self.redis_url = folder, redis_url
        self.file = folder / "sources.toml"
        self.store, self.redis = Store.connect(redis_url, streams), redis.from_url(redis_url)

    def bridge(self, text=None):
        """A bridge in this process, for a `with` block."""
        if text:
            self.file.write_text(text)
        return Bridge(self.store, self.file, load_feeds(self.file))

    @contextmanager
    def process(self):
        """`somwatch bridge`, which the end of the block kills."""
        command = [SOMWATCH, "bridge", self.file, "--redis", self.redis_url]
        with running(command, self.folder / "bridge.log") as process:
            yield process
            process.kill()

    def sources(self):
        return {source.name: source for source in self.store.health().sources}

    def until(self, check, name=None):
        """The status of a source, once it passes this check, or is in this state."""

        def passing():
            found = [source for source in self.sources().values() if name in (None, source.name)]
            return next((s for s in found if (check(s) if callable(check) else s.state == check)), None)

        return wait_for(passing, f"a source to pass {check}", ignore=(Unavailable,))

    def readings(self, count=0, stream=DEFAULT_STREAM):
        """All that are on the stream, once there are this many."""
        wait_for(lambda: self.redis.xlen(stream) >= count, f"{count} entries", ignore=(redis.RedisError,))
        return [json.loads(fields[b"data"]) for _, fields in self.redis.xrange(stream)]

    def warnings(self):
        return " ".join(warning for warning in self.store.health().warnings if "ource" in warning)


def publish(port, messages, qos=1, retain=False, **options):
    """Send pairs of a topic and a payload, and wait until the broker has them."""
    texts = [
        (topic, json.dumps(p) if isinstance(p, dict | list) else p, qos, retain) for topic, p in messages
    ]
    multiple(texts, "127.0.0.1", port, **options)


def mqtt_source(port, topic="plant/{asset}", more="", scheme="mqtt"):
    return f'[[mqtt]]\nurl = "{scheme}://127.0.0.1:{port}"\ntopic = "{topic}"\n{more}\n'
