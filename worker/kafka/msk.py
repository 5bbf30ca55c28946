"""Signs in to Amazon MSK with IAM, which is OAUTHBEARER with a token from AWS's own signer."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from worker.extras import missing_extra
from worker.records.errors import ServiceRefused, SettingsError

# The SASL mechanism, as Java clients name it.
MECHANISM = "AWS_MSK_IAM"
_REGION_IN_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com\b")


def iam_properties(properties: Mapping[str, str]) -> dict[str, Any]:
    """Returns the properties to add for IAM, which are none unless `properties` ask for it."""
    names = [name for name in ("sasl.mechanism", "sasl.mechanisms") if name in properties]
    if not any(properties[name].upper() == MECHANISM for name in names):
        return {}
    if advice := missing_extra("aws_msk_iam_sasl_signer", "msk"):
        raise SettingsError(f"sasl.mechanism={MECHANISM} {advice}")
    in_host = _REGION_IN_HOST.search(properties["bootstrap.servers"])
    region = in_host[1] if in_host else os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not region:
        raise SettingsError(f"sasl.mechanism={MECHANISM} needs the cluster's region; set AWS_REGION")
    new_token = _signer(region)
    # Fails now if there are no credentials. The client would only time out, without saying why.
    new_token("")
    return {
        **dict.fromkeys(names, "OAUTHBEARER"),
        "security.protocol": properties.get("security.protocol", "SASL_SSL"),
        "oauth_cb": new_token,
    }


def _signer(region: str) -> Callable[[str], tuple[str, float]]:
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer  # type: ignore[import-untyped]
    from botocore.credentials import CredentialProvider, RefreshableCredentials
    from botocore.exceptions import NoCredentialsError
    from botocore.session import Session

    class OneRoleSession(CredentialProvider):  # type: ignore[misc]
        """The usual AWS credentials, under one role session: MSK ends a connection if its name changes."""

        _credentials: Any = None

        def load(self) -> Any:
            # A role's credentials renew themselves under one name. Others may have changed in their file.
            if not isinstance(self._credentials, RefreshableCredentials):
                session = Session()
                session.set_config_variable("region", session.get_config_variable("region") or region)
                self._credentials = session.get_credentials()
            if self._credentials is None:
                raise NoCredentialsError
            return self._credentials.get_frozen_credentials()

    provider = OneRoleSession()

    def new_token(config: str) -> tuple[str, float]:
        """Returns a token and its expiry. The client's thread calls it before expiry and after a failure."""
        try:
            token, expiry_ms = signer.generate_auth_token_from_credentials_provider(region, provider)
        except Exception as error:  # Its text could hold a credential.
            raise ServiceRefused(
                "cannot sign in to Amazon MSK, since no AWS credentials are to be had "
                f"({type(error).__name__}); give the pod's service account an IAM role, or set AWS_PROFILE"
            ) from None
        return token, expiry_ms / 1000

    return new_token
