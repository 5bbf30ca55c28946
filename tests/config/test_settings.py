import os

import pytest

from worker.config.settings import load_settings
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import worker_id
from worker.records.errors import SettingsError


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("TAILRACE_")]:
        monkeypatch.delenv(name)


def test_flags_beat_the_environment_which_beats_the_files(monkeypatch, tmp_path):
    (secrets := tmp_path / "secrets").mkdir()
    (secrets / "TAILRACE_HASH_SECRET").write_text("from a mounted file\n")
    (secrets / "TAILRACE_KAFKA__SASL_PASSWORD").write_text("0042")
    (secrets / "TAILRACE_HTTP_HOST").write_text("from a mounted file")
    (tmp_path / ".env").write_text(
        "TAILRACE_HTTP_HOST=dotenv\r\nTAILRACE_INSTANCE_ID=dotenv\r\n", "utf-8-sig"
    )
    (tmp_path / "client.properties").write_text("# Comment\nsasl.username = a=b\nsasl.password=old\n")
    monkeypatch.setenv("TAILRACE_INSTANCE_ID", "environment")
    monkeypatch.setenv("TAILRACE_HTTP_PORT", "1")
    settings = load_settings(secrets_dir=secrets, http_port=2)
    assert (settings.http_port, settings.instance_id, settings.http_host) == (2, "environment", "dotenv")
    assert settings.secret(required=True) == b"from a mounted file"
    assert settings.kafka_properties().items() >= {("sasl.username", "a=b"), ("sasl.password", "0042")}


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("KAFKA__ENABLE_AUTO_COMMIT", "true", "must stay false"),
        ("KAFKA__ISOLATION_LEVEL", "read_uncommitted", "must stay read_committed"),
        ("KAFKA__ACKS", "1", "must stay all"),
        ("KAFKA__TRANSACTIONAL_ID", "mine", "set TAILRACE_INSTANCE_ID"),
        ("KAFKA_SASL_PASSWORD", "CANARY", "did you mean TAILRACE_KAFKA__SASL_PASSWORD"),
        ("BOOTSTRAP_SERVER", "CANARY", "did you mean TAILRACE_BOOTSTRAP_SERVERS"),
        ("GUARANTEE", "CANARY", "'exactly-once' or 'at-least-once'"),
    ],
)
def test_a_setting_that_is_wrong_or_breaks_a_promise_is_refused(monkeypatch, name, value, problem):
    monkeypatch.setenv(f"TAILRACE_{name}", value)
    with pytest.raises(SettingsError, match=problem) as raised:
        Runtime(load_settings())
    assert "CANARY" not in str(raised.value)


def test_without_an_instance_id_no_two_workers_share_a_transactional_id():
    assert len({worker_id(Runtime(load_settings()), "group") for _ in range(2)}) == 2
