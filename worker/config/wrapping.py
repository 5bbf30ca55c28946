"""Turns the settings into what wraps the encryption keys: a secret, or a key in a service."""

import os
import re

from pydantic import SecretStr

from worker.config.settings import MIN_SECRET_BYTES, PREFIX, Settings
from worker.encryption.key_service import KeyService
from worker.encryption.wrappings import Wrapper, Wrappings
from worker.extras import missing_extra
from worker.records.errors import SettingsError

_is_kms_key = re.compile(r"aws-kms://arn:[\w-]+:kms:[\w-]+:\d+:(key|alias)/[\w/:-]+").fullmatch
_is_vault_key = re.compile(r"hcvault://(\w[\w.-]*/)+\w[\w.-]*").fullmatch


def has_wrapping(settings: Settings) -> bool:
    return bool(settings.wrapping_secret or settings.wrapping_key)


def wrappings_for(settings: Settings, topic: str) -> Wrappings:
    """Returns the wrappings with which to read a key topic. It asks no service yet."""
    current = _wrapper(settings, f"{PREFIX}WRAPPING", settings.wrapping_secret, settings.wrapping_key)
    if not current:
        raise SettingsError(
            f"{PREFIX}WRAPPING_SECRET is not set, and keys need it or {PREFIX}WRAPPING_KEY; for a new topic "
            "of keys, make a secret with `openssl rand -hex 32`, and keep it"
        )
    secret, url = settings.previous_wrapping_secret, settings.previous_wrapping_key
    return Wrappings(topic, current, _wrapper(settings, f"{PREFIX}PREVIOUS_WRAPPING", secret, url))


def _wrapper(settings: Settings, stem: str, secret: SecretStr | None, url: str | None) -> Wrapper | None:
    if secret and url:
        raise SettingsError(
            f"{stem}_SECRET and {stem}_KEY are both set; keep one, and give the one that you are leaving as "
            f"{PREFIX}PREVIOUS_WRAPPING_SECRET or {PREFIX}PREVIOUS_WRAPPING_KEY"
        )
    if url:
        return _service(settings, f"{stem}_KEY", url.strip())
    if not secret:
        return None
    if len(data := os.fsencode(secret.get_secret_value())) < MIN_SECRET_BYTES:
        raise SettingsError(
            f"{stem}_SECRET is too short, and keys need {MIN_SECRET_BYTES} bytes or more; for a new topic of "
            "keys, make one with `openssl rand -hex 32`, and keep it"
        )
    return data


def _service(settings: Settings, variable: str, url: str) -> KeyService:
    if _is_kms_key(url):
        _require(variable, "boto3", "aws-kms")
        from worker.encryption.aws_kms import AwsKms

        return AwsKms(url)
    if _is_vault_key(url):
        _require(variable, "hvac", "vault")
        from worker.encryption.vault import KubernetesLogin, Vault

        if role := settings.vault_role:
            return Vault(url, KubernetesLogin(role, settings.vault_auth_mount, settings.vault_jwt_file))
        return Vault(url)
    # The value is not shown, since it may be a secret in the wrong variable.
    raise SettingsError(f"{variable} names no key; write aws-kms://ARN or hcvault://MOUNT/NAME")


def _require(variable: str, module: str, extra: str) -> None:
    if problem := missing_extra(module, extra):
        raise SettingsError(f"{variable} {problem}")
