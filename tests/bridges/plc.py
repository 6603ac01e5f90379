"""A real OPC UA server on loopback, which a test sets values on and takes off the network."""

import asyncio
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole

from tests import servers

NAMESPACE = "urn:somwatch:plc"
OPEN = [ua.SecurityPolicyType.NoSecurity]
PASSWORD = "ses@me/1"


class Users:
    def get_user(self, _, username=None, password=None, certificate=None):
        return User(role=UserRole.User) if (username, password) in [(None, None), ("ann", PASSWORD)] else None


class Plc:
    """Its address space takes a second to load, so one serves many tests. Node `A.b` is `b` in folder `A`."""

    def __init__(self, loop):
        self._loop, self._server = loop, Server(user_manager=Users())
        self._folders, self._nodes, self._recorded = {}, {}, set()
        self._server.disable_clock()
        self._run(self._server.init())
        self._index = self._run(self._server.register_namespace(NAMESPACE))
        self._history = self._server.iserver.history_manager.storage

    @contextmanager
    def listening(self, policies=OPEN, certificate=None, key=None):
        """Serve an empty address space at a new `url`."""
        server, self.url = self._server, f"opc.tcp://127.0.0.1:{servers.free_port()}"
        server.set_endpoint(self.url)
        server.set_security_policy(policies)
        if certificate:
            self._run(server.load_certificate(certificate))
            self._run(server.load_private_key(key, format="pem"))
        self._start()
        try:
            yield self
        finally:
            self._run(server.bserver.stop())
            self._run(server.delete_nodes([*self._nodes.values(), *self._folders.values()]))
            self._folders, self._nodes, self._recorded = {}, {}, set()
            self._run(self._history.stop())
            self._history = type(self._history)()
            server.iserver.history_manager.set_storage(self._history)

    @contextmanager
    def away(self):
        """Drop every connection, and refuse new ones."""
        self._run(self._server.bserver.stop())
        try:
            yield
        finally:
            self._start()

    @contextmanager
    def frozen(self):
        """Keep every connection open, and answer nothing."""
        thawed = threading.Event()
        self._loop.call_soon_threadsafe(thawed.wait)
        try:
            yield
        finally:
            thawed.set()

    def node(self, name):
        return f"ns={self._index};s={name}"

    def source(self, nodes, asset="A", more=""):
        """The text of a sources file. `nodes` gives each sensor's node by name."""
        table = "".join(f'{sensor} = "{self.node(name)}"\n' for sensor, name in nodes.items())
        return f'[[opcua]]\nurl = "{self.url}"\nasset = "{asset}"\n{more}\n[opcua.nodes]\n{table}'

    def add(self, values, time, history=False):
        self._run(self._add(values, time, history))

    def set(self, values, time, status="Good"):
        self.play([(time, values)], status)

    def play(self, scans, status="Good"):
        """Set the values of each pair of a source time and a dict, as fast as can be."""
        self._run(self._play(scans, status))

    async def _add(self, values, time, history):
        for name, value in values.items():
            *folders, last = name.split(".")
            parent = self._server.nodes.objects
            for depth, folder in enumerate(folders, 1):
                if (path := ".".join(folders[:depth])) not in self._folders:
                    self._folders[path] = await parent.add_object(self.node(path), f"{self._index}:{folder}")
                parent = self._folders[path]
            node = await parent.add_variable(self.node(name), f"{self._index}:{last}", value)
            self._nodes[name] = node
            if history:
                await node.set_attr_bit(ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead)
                await self._history.new_historized_node(node.nodeid, None)
                self._recorded.add(name)
        await self._play([(time, values)], "Good")

    async def _play(self, scans, status):
        code = ua.StatusCode(getattr(ua.StatusCodes, status))
        for time, values in scans:
            at = datetime.fromtimestamp(time, UTC)
            for name, value in values.items():
                data, node = ua.DataValue(ua.Variant(value), code, at), self._nodes[name].nodeid
                await self._server.write_attribute_value(node, data)
                if name in self._recorded:
                    await self._history.save_node_value(node, data)
            await asyncio.sleep(0)

    def _start(self):
        # Starting adds to both, and asyncua has no way to begin again.
        self._server.iserver.endpoints.clear()
        self._server._policies.clear()
        self._run(self._server.start())

    def _run(self, job):
        return asyncio.run_coroutine_threadsafe(job, self._loop).result(servers.PATIENCE_S)


@contextmanager
def running_plc():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield Plc(loop)
    finally:
        asyncio.run_coroutine_threadsafe(_cancel_tasks(), loop).result(servers.PATIENCE_S)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _cancel_tasks():
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
