"""A real service on a real Redis, for a browser to look at."""

import os
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from somwatch_service.demo_plant import simulate
from somwatch_service.publisher import Publisher
from somwatch_service.store import Store
from tests import servers


class Site:
    """`somwatch serve`, which can be stopped and started again at the same address."""

    def __init__(self, folder, model_path, redis_url, settings, options=()):
        self.port = servers.free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.store = Store.connect(redis_url)
        self.publisher = Publisher(self.store)
        self._command = [Path(sys.executable).with_name("somwatch"), "serve", model_path]
        self._command += ["--redis", redis_url, "--port", self.port, *options]
        self._log = folder / "serve.log"
        self._env = os.environ | {f"SOMWATCH_{name.upper()}": str(value) for name, value in settings.items()}
        self._running = ExitStack()

    def start(self):
        self._running.enter_context(servers.running(self._command, self._log, port=self.port, env=self._env))
        with httpx.Client(base_url=self.url) as client:
            servers.wait_for(lambda: client.get("readyz").is_success, ignore=(httpx.HTTPError,))

    def stop(self):
        self._running.close()

    def publish(self, recording, asset=None):
        assets = asset or recording.assets
        self.publisher.send(assets, recording.sensors, recording.values, recording.times)

    def break_down(self, asset, fault):
        """Give a new asset 140 readings that end in a developed fault."""
        self.publish(simulate(fault, rows=140, onset=20, ramp=70).recording, asset)


@contextmanager
def running_site(folder, model_path, **settings):
    """Yield the site and its Redis process."""
    with servers.redis_server(folder) as (redis_url, redis_process):
        site = Site(folder, model_path, redis_url, settings)
        try:
            site.start()
            yield site, redis_process
        finally:
            site.stop()
            site.store.close()
