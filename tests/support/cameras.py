"""Live cameras on loopback: a real RTSP server, and an MJPEG one."""

import base64
import hashlib
import json
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import av
import cv2

from resight_service.storage.binary import fetch_program
from tests.support.drawn import scene

MEDIAMTX_VERSION = "1.17.1"
RATE, PERIOD_S = 10, 4


def traffic_now(scale=1):
    """A car crosses the line whenever the time of day is a multiple of PERIOD_S."""
    phase_s = (time.time() + PERIOD_S / 2) % PERIOD_S - PERIOD_S / 2
    return cv2.resize(scene((160 + 200 * phase_s, 60)), None, fx=scale, fy=scale)


def paced(stop):
    """Frame numbers, each at its time."""
    start = time.monotonic()
    while not stop.wait(1 / RATE - (time.monotonic() - start) % (1 / RATE)):
        yield round((time.monotonic() - start) * RATE)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RtspCamera:
    """mediamtx with only RTSP on, and a publisher that comes back whenever the server does."""

    def __init__(self, folder):
        self.port, self.scale, self.process = free_port(), 1, None
        self._settings, self._stop = folder / f"mediamtx-{self.port}.yml", Event()
        self.publishing = Event()
        self._publisher = Thread(target=self._keep_publishing)

    def __enter__(self):
        self._publisher.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self.kill()
        self._publisher.join()

    def url(self, password):
        return f"rtsp://viewer:{password}@127.0.0.1:{self.port}/road"

    def start(self, password):
        """Returns when the stream is there."""
        self.kill()
        digest = base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
        settings = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"), False),
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "readTimeout": "60s",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "viewer", "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
            ],
            "paths": {"road": {}},
        }
        self._settings.write_text(json.dumps(settings))
        self.process = subprocess.Popen([fetch_program("mediamtx", MEDIAMTX_VERSION), self._settings])
        assert self.publishing.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.publishing.clear()

    def _keep_publishing(self):
        while not self._stop.wait(0.1):
            with suppress(av.FFmpegError, OSError):
                self._publish()

    def _publish(self):
        url, scale = f"rtsp://127.0.0.1:{self.port}/road", self.scale
        with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as container:
            stream = container.add_stream(
                "libx264", RATE, {"preset": "ultrafast", "tune": "zerolatency", "g": "10"}
            )
            stream.codec_context.height, stream.codec_context.width = traffic_now(scale).shape[:2]
            for count, number in enumerate(paced(self._stop)):
                frame = av.VideoFrame.from_ndarray(traffic_now(scale), format="bgr24")
                frame.pts, frame.time_base = number, Fraction(1, RATE)
                container.mux(stream.encode(frame))
                if count == 0:
                    self.publishing.set()


@contextmanager
def mjpeg_camera(login):
    """Yields the host and port. Any path but /road is a web page."""
    stop = Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                self._head(401, "WWW-Authenticate", 'Basic realm="camera"')
            elif self.path != "/road":
                self._head(200, "Content-Length", "20")
                self.wfile.write(b"<html>Welcome</html>")
            else:
                self._head(200, "Content-Type", "multipart/x-mixed-replace; boundary=frame")
                with suppress(OSError):
                    for _ in paced(stop):
                        jpeg = cv2.imencode(".jpg", traffic_now())[1].tobytes()
                        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                        self.wfile.write(head.encode() + jpeg + b"\r\n")

        def _head(self, status, *header):
            self.send_response(status)
            self.send_header(*header)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            stop.set()
            server.shutdown()
