"""Google credentials. Run as a program, it is the exec plugin in the cluster's kubeconfig."""

import json
import sys
from typing import Any

import google.auth
import google.auth.exceptions
import google.oauth2.credentials
from google.auth.transport.requests import Request

_SCOPES = ("https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email")
SIGN_IN = "Run `gcloud auth application-default login`, or in CI, sign in through workload identity."


def default_credentials() -> Any:
    return google.auth.default(scopes=_SCOPES)[0]


def exec_credential(endpoint: str) -> dict[str, object]:
    """A token with its expiry time. The Python client does not renew a token that has none."""
    if endpoint:  # an emulator never sees real credentials
        anonymous: Any = google.oauth2.credentials.Credentials
        credentials = anonymous(
            None, refresh_token="-", token_uri=f"{endpoint}/token", client_id="-", client_secret="-"
        )
    else:
        credentials = default_credentials()
    credentials.refresh(Request())
    status = {"token": credentials.token}
    if credentials.expiry:
        status["expirationTimestamp"] = credentials.expiry.strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}


if __name__ == "__main__":
    try:
        print(json.dumps(exec_credential("".join(sys.argv[1:2]))))
    except google.auth.exceptions.GoogleAuthError as error:
        sys.exit(f"Cannot get a token for GKE: {error}. {SIGN_IN}")
