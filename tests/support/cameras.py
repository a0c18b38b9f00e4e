"""Live cameras on loopback: a real RTSP server, and an MJPEG one."""

import base64
import hashlib
import json
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.client import parse_headers
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Event, Thread

import av
import cv2

from resight_service.storage.binary import fetch_program
from tests.support.drawn import HEIGHT, scene

MEDIAMTX_VERSION = "1.17.1"
FRAME_RATE = 10
PERIOD_S = 4  # between cars
LINE_X = 160
CAR_Y = 60
CAR_SPEED_PX_PER_S = 200


def _current_frame(scale=1):
    """Draw the road as it is now. A car crosses the line whenever the time is a multiple of PERIOD_S."""
    since_crossing_s = (time.time() + PERIOD_S / 2) % PERIOD_S - PERIOD_S / 2
    car_x = LINE_X + CAR_SPEED_PX_PER_S * since_crossing_s
    return cv2.resize(scene((car_x, CAR_Y)), None, fx=scale, fy=scale)


def _paced_frame_numbers(stop):
    """Yield each frame's number when the frame is due, until `stop` is set. Late frames are skipped."""
    frame_interval_s = 1 / FRAME_RATE
    start_s = time.monotonic()
    while True:
        since_last_frame_s = (time.monotonic() - start_s) % frame_interval_s
        if stop.wait(frame_interval_s - since_last_frame_s):
            return
        yield round((time.monotonic() - start_s) * FRAME_RATE)


def write_live_site(folder, **urls):
    """Write a site file with a camera for each id and URL, and return its path."""
    lines = [f"name = '{uuid.uuid4().hex}'"]
    for camera_id, url in urls.items():
        lines += ["[[cameras]]", f"id = '{camera_id}'", f"source = '{url}'"]
        lines.append(f"line = [[{LINE_X}, 0], [{LINE_X}, {HEIGHT}]]")
    path = folder / "site.toml"
    path.write_text("\n".join(lines))
    return path


_given_ports = set()


def free_port():
    """Return a free port. The system may offer one twice before it is used, so none is given twice."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            _, port = listener.getsockname()
        if port not in _given_ports:
            _given_ports.add(port)
            return port


class RtspCamera:
    """An RTSP camera: the server mediamtx, and a thread that publishes to it whenever it is running."""

    def __init__(self, folder):
        self.port = free_port()
        self.scale = 1
        self.process = None
        self._settings_file = folder / f"mediamtx-{self.port}.yml"
        self._stop = Event()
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
        """Start or restart the server with this password, and wait until the stream is published."""
        self.kill()
        digest = base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
        unused_servers = ("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback")
        settings = {
            **dict.fromkeys(unused_servers, False),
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
        self._settings_file.write_text(json.dumps(settings))
        self.process = subprocess.Popen([fetch_program("mediamtx", MEDIAMTX_VERSION), self._settings_file])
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
        url = f"rtsp://127.0.0.1:{self.port}/road"
        scale = self.scale
        height, width = _current_frame(scale).shape[:2]
        encoder_options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10"}
        with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as container:
            stream = container.add_stream("libx264", FRAME_RATE, encoder_options)
            stream.codec_context.height = height
            stream.codec_context.width = width
            for frames_sent, frame_number in enumerate(_paced_frame_numbers(self._stop)):
                frame = av.VideoFrame.from_ndarray(_current_frame(scale), format="bgr24")
                frame.pts = frame_number
                frame.time_base = Fraction(1, FRAME_RATE)
                container.mux(stream.encode(frame))
                if frames_sent == 0:
                    self.publishing.set()


@contextmanager
def mjpeg_camera(login, part_head="--frame\r\nContent-Type: image/jpeg"):
    """Run an MJPEG camera that asks for `login`, as "user:password", and yield its host and port."""
    stop = Event()
    authorization = f"Basic {base64.b64encode(login.encode()).decode()}"

    class Handler(BaseHTTPRequestHandler):
        """A handler that answers /road with the stream, and any other path with a web page."""

        def do_GET(self):
            if self.headers["Authorization"] != authorization:
                self._start_response(401, "WWW-Authenticate", 'Basic realm="camera"')
            elif self.path != "/road":
                page = b"<html>Welcome</html>"
                self._start_response(200, "Content-Length", str(len(page)))
                self.wfile.write(page)
            else:
                self._start_response(200, "Content-Type", "multipart/x-mixed-replace; boundary=frame")
                with suppress(OSError):  # the viewer has left
                    for _ in _paced_frame_numbers(stop):
                        self._send_frame()

        def _start_response(self, status, header_name, header_value):
            self.send_response(status)
            self.send_header(header_name, header_value)
            self.end_headers()

        def _send_frame(self):
            _, encoded = cv2.imencode(".jpg", _current_frame())
            jpeg = encoded.tobytes()
            headers = f"{part_head}\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            self.wfile.write(headers.encode() + jpeg + b"\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            stop.set()
            server.shutdown()


@contextmanager
def refusing_camera(*challenges):
    """Run an RTSP server that refuses every request with these challenges. Yield its host and port."""

    class Handler(StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                while self.rfile.readline():
                    headers = parse_headers(self.rfile)
                    lines = ["RTSP/1.0 401 Unauthorized", f"CSeq: {headers['CSeq']}"]
                    lines += [f"WWW-Authenticate: {challenge}" for challenge in challenges]
                    self.wfile.write("\r\n".join([*lines, "", ""]).encode())

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
