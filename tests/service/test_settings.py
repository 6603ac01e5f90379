import pytest

from somwatch import InputError
from somwatch_service.cli import main
from somwatch_service.running import open_store
from somwatch_service.settings import AccessRole, load_settings
from somwatch_service.store import Retention

TOKEN = "0123456789abcdef"


def test_options_beat_variables_which_beat_secret_files(monkeypatch, tmp_path):
    (tmp_path / "somwatch_read_token").write_text(TOKEN + "\n")
    (tmp_path / "somwatch_port").write_text("1")
    for name, value in {"SECRETS_DIR": tmp_path, "PORT": 2, "STREAMS": "a, b", "ADMIN_TOKEN": ""}.items():
        monkeypatch.setenv(f"SOMWATCH_{name}", str(value))
    settings = load_settings(port=None)
    assert (settings.port, settings.streams, settings.tokens) == (2, ("a", "b"), {AccessRole.READ: TOKEN})
    assert load_settings(port=3).port == 3
    assert TOKEN not in repr(settings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"admin_token": "sesame"}, "SOMWATCH_ADMIN_TOKEN: .* at least 16 characters"),
        ({"read_token": "sesame" * 3, "admin_token": "sesame" * 3}, "must differ"),
        ({"webhooks": ["https://pager.test/sesame"]}, "SOMWATCH_WEBHOOK_SECRET"),
        ({"webhooks": ["sesame"], "webhook_secret": TOKEN}, "http:// or https://"),
        ({"webhooks": ["http://127.0.0.1"], "webhook_secret": "whsec_sesame!sesame!"}, "in base64"),
        ({"lease_s": 0.1}, "SOMWATCH_LEASE_S must be at least 0.5"),
        ({"no_data_after_s": "nan"}, "SOMWATCH_NO_DATA_AFTER_S"),
        ({"port": 70000}, "SOMWATCH_PORT"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(options, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load_settings(**options)
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "plant.test"])
def test_any_address_but_loopback_needs_a_token(host):
    with pytest.raises(InputError, match="needs tokens"):
        load_settings(host=host).check_exposure()
    load_settings(host=host, read_token=TOKEN).check_exposure()


def test_retention_can_be_set(monkeypatch, redis_url):
    monkeypatch.setenv("SOMWATCH_KEEP_EVIDENCE", "7")
    with open_store(load_settings(redis_url=redis_url)) as store:
        assert store.lease("plant", "worker", 1).retention == Retention(evidence=7)


def test_a_user_id_with_no_name_and_no_home_can_work(monkeypatch, tmp_path, free_port):
    for name in ("HOME", "USER", "LOGNAME", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert load_settings(redis_url="redis://127.0.0.1").redis_url
    with pytest.raises(InputError, match="no home folder"):
        load_settings()
    (tmp_path / "plant.som").touch()
    with pytest.raises(SystemExit, match="Cannot reach somwatch"):
        main(["models", "upload", str(tmp_path / "plant.som"), "--url", f"http://127.0.0.1:{free_port}"])
