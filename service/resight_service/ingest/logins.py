"""Finds out why a camera refuses a login, which FFmpeg does not tell."""

import re
import socket
import ssl
from contextlib import ExitStack
from urllib.parse import urlsplit

_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
_MAX_HEADER_LINES = 100
_MAX_LINE_BYTES = 4096
_WRONG_LOGIN = "the camera refused the user name or password"


def describe_refusal(url: str, timeout_s: float) -> str:
    """Ask the camera which kinds of login it takes. No password is sent, so this is no failed login."""
    if not urlsplit(url).username:
        return "the camera asks for a login: put the user name and password into its address"
    try:
        challenges = _challenges(url, timeout_s)
    except (OSError, ValueError):
        return _WRONG_LOGIN
    # FFmpeg answers the last digest that is offered, and knows only MD5.
    digests = [challenge for challenge in challenges if challenge.lower().startswith("digest")]
    if digests and (algorithm := re.search(r'algorithm="?(SHA-(256|512-256))', digests[-1], re.IGNORECASE)):
        return (
            f"the camera asks for a {algorithm[1].upper()} digest, which FFmpeg cannot give, so the password "
            "may be right: set the camera's digest algorithm to MD5 alone"
        )
    if (
        challenges
        and not digests
        and not any(challenge.lower().startswith("basic") for challenge in challenges)
    ):
        return "the camera asks for a kind of login that FFmpeg cannot give: let it take Digest with MD5"
    return _WRONG_LOGIN


def _challenges(url: str, timeout_s: float) -> list[str]:
    """Request the stream without a login, and return the reply's WWW-Authenticate headers."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    if parts.scheme.startswith("rtsp"):
        request = f"DESCRIBE {parts._replace(netloc=host).geturl()} RTSP/1.0\r\nCSeq: 1\r\n\r\n"
    else:
        target = parts._replace(scheme="", netloc="").geturl() or "/"
        request = f"GET {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
    with ExitStack() as stack:
        address = (parts.hostname, parts.port or _PORTS[parts.scheme])
        connection = stack.enter_context(socket.create_connection(address, timeout_s))
        if parts.scheme in ("rtsps", "https"):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname = False  # as with the stream itself
            context.verify_mode = ssl.CERT_NONE
            connection = stack.enter_context(context.wrap_socket(connection))
        connection.sendall(request.encode())
        reply = stack.enter_context(connection.makefile("rb"))
        challenges = []
        for _line in range(_MAX_HEADER_LINES):
            name, _, value = reply.readline(_MAX_LINE_BYTES).decode("latin-1").partition(":")
            if not name.strip():
                break
            if name.lower() == "www-authenticate":
                challenges.append(value.strip())
    return challenges
