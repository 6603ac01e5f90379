"""The same code on a three-node Cluster, and through Sentinel."""

from contextlib import ExitStack

import pytest
import redis
from redis.crc import key_slot

from somwatch.alarms import Action
from somwatch_service.store import Store, Unavailable
from somwatch_service.store.keys import Keys
from somwatch_service.worker import Worker, WorkerOptions
from tests.servers import free_port, redis_server, require, running, wait_for
from tests.store.plant import history, offline_story, run_of, scored, send, story

CLUSTER_RIGHTS = "+cluster|info", "+cluster|slots", "+command"  # as in docs/security.md


@pytest.mark.parametrize("stream", ["somwatch:readings", "plant:{line1}:in", "a{b", "{x}{y}"])
def test_a_streams_keys_share_its_slot(stream):
    keys = Keys(stream)
    assert {key_slot(key.encode()) for key in (stream, keys.head, keys.trail("{pump}"))} == {
        key_slot(stream.encode())
    }


def test_a_cluster_shards_the_streams_and_can_move_one_while_it_is_read(tmp_path, connect, plant_model):
    with ExitStack() as stack:
        nodes, buses = [], [free_port() for _ in range(3)]
        for number, bus in enumerate(buses):
            options = (
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                bus,
                "--cluster-config-file",
                f"{number}.conf",
            )
            url, _ = stack.enter_context(redis_server(tmp_path, *options))
            nodes.append(stack.enter_context(redis.Redis.from_url(url, decode_responses=True, protocol=2)))
            nodes[-1].execute_command(
                "CLUSTER", "ADDSLOTSRANGE", 5462 * number, min(5462 * number + 5461, 16383)
            )
            nodes[-1].execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        ports = [node.connection_pool.connection_kwargs["port"] for node in nodes]
        for node in nodes:
            for port, bus in zip(ports, buses, strict=True):
                node.execute_command("CLUSTER", "MEET", "127.0.0.1", port, bus)
        wait_for(lambda: all("cluster_state:ok" in node.execute_command("CLUSTER", "INFO") for node in nodes))

        streams, run = ["b", "c", "a"], run_of("cavitation")
        assert [key_slot(stream.encode()) // 5462 for stream in streams] == [0, 1, 2]
        down = f"127.0.0.1:{free_port()}"
        store = connect(url.replace("//", f"//{down},"), streams)
        store.check()
        for node in nodes:
            node.execute_command("ACL", "SETUSER", "feed", "on", ">pw", "~a", "+xadd", *CLUSTER_RIGHTS)
        producer = Store.connect(f"redis://feed:pw@{down},127.0.0.1:{ports[0]}")
        stack.callback(producer.close)
        stack.enter_context(Worker(store))
        for stream in streams:
            send(producer if stream == "a" else store, f"pump {stream}", run, slice(200), stream)
            scored(store, f"pump {stream}", 200)

        slot, ids = key_slot(b"b"), [node.execute_command("CLUSTER", "MYID") for node in nodes]
        nodes[1].execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", ids[0])
        nodes[0].execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", ids[1])
        while keys := nodes[0].execute_command("CLUSTER", "GETKEYSINSLOT", slot, 3):
            nodes[0].migrate("127.0.0.1", ports[1], keys, 0, 5000)
        for node in (nodes[1], nodes[0], nodes[2]):
            node.execute_command("CLUSTER", "SETSLOT", slot, "NODE", ids[1])

        for stream in streams:
            asset = f"pump {stream}"
            send(store, asset, run, slice(200, None))
            assert scored(store, asset, 400).verdict == plant_model.score(run)[-1]
            assert story(history(store, asset=asset)) == offline_story(plant_model, asset, run, stream)
        assert [store.alarms.act(alarm.id, Action.ACK, "ann").by for alarm in store.alarms.open()] == [
            "ann"
        ] * 3
        assert wait_for(lambda: (health := store.health()).ready and health).warnings == ()


def test_sentinel_fails_over_to_a_replica(tmp_path, connect, plant_model):
    with ExitStack() as stack:
        login = "--requirepass", "p@ss", "--masterauth", "p@ss", "--repl-diskless-sync-delay", 0
        port, watching = free_port(), free_port()
        _, primary = stack.enter_context(redis_server(tmp_path, *login, port=port))
        url, _ = stack.enter_context(redis_server(tmp_path, *login, "--replicaof", "127.0.0.1", port))
        replica = stack.enter_context(redis.Redis.from_url(url, password="p@ss"))
        wait_for(lambda: replica.info("replication")["master_link_status"] == "up")
        config = tmp_path / "sentinel.conf"
        config.write_text(
            f"bind 127.0.0.1\nport {watching}\ndir {tmp_path}\nsentinel monitor plant 127.0.0.1 {port} 1\n"
            "sentinel auth-pass plant p@ss\nsentinel down-after-milliseconds plant 1000\n"
            "sentinel failover-timeout plant 3000\n"
        )
        command = [require("redis-server", "valkey-server"), config, "--sentinel"]
        stack.enter_context(running(command, tmp_path / "sentinel.log", port=watching))
        sentinel = stack.enter_context(redis.Redis("127.0.0.1", watching))
        wait_for(
            lambda: [
                found
                for found in sentinel.sentinel_slaves("plant")
                if found.get("master-link-status") == "ok"
            ]
        )

        store = connect(f"redis+sentinel://:p%40ss@127.0.0.1:{free_port()},127.0.0.1:{watching}/plant")
        run = run_of("cavitation")
        stack.enter_context(Worker(store, WorkerOptions(lease_s=1)))
        send(store, "pump", run, slice(200))
        scored(store, "pump", 200)
        alarm = store.alarms.act(store.alarms.open()[0].id, Action.ACK, "ann")
        wait_for(lambda: b'"by":"ann"' in (replica.hget(Keys(alarm.stream).alarms, alarm.id) or b""))
        primary.kill()

        wait_for(lambda: send(store, "pump", run, slice(200, None)) is None, ignore=(Unavailable,))
        assert scored(store, "pump", 400).verdict == plant_model.score(run)[-1]
        assert store.alarms.open() == [alarm]
