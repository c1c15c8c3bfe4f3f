"""A loopback server with Pyroscope's routes, default limits and statuses."""
import collections
import dataclasses
import gzip
import http.server
import re
import threading
import time
import urllib.parse

import pytest

MIB = 1 << 20
ROUTE = "/push.v1.PusherService/Push"


def varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields(data):
    """A protobuf message, as lists of numbers or bytes by field number."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = varint(data, at)
        assert key & 7 in (0, 2)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        found[key >> 3].append(value)
    return found


def packed(chunks):
    data, at = b"".join(chunks), 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


class Refusal(Exception):
    pass


@dataclasses.dataclass
class Sample:
    stack: tuple
    values: dict
    labels: dict


class Upload:
    def __init__(self, labels, body, headers):
        self.labels, self.body, self.headers = labels, body, headers
        plain = gzip.decompress(body)
        self.size = len(plain)
        profile = fields(plain)
        texts = [text.decode() for text in profile[6]]
        self.time, self.duration = (sum(profile[number]) / 1e9 for number in (9, 10))
        self.types = [texts[fields(kind)[1][0]] for kind in profile[1]]
        names = {f[1][0]: texts[sum(f[2])] for f in map(fields, profile[5])}
        places = {p[1][0]: names[fields(p[4][0])[1][0]] for p in map(fields, profile[4])}
        if 0 in names or 0 in places:
            raise Refusal(400, "an id is 0")
        self.samples = [
            Sample(
                tuple(places[place] for place in packed(sample[1]))[::-1],
                dict(zip(self.types, packed(sample[2]), strict=True)),
                {texts[label[1][0]]: texts[label[2][0]] for label in map(fields, sample[3])},
            )
            for sample in map(fields, profile[2])
        ]


class Server(http.server.ThreadingHTTPServer):
    """`replies` has a (status, headers, body) for each of the next requests. While the event
    `may_reply` is clear, requests are listed but neither stored nor answered."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.uploads, self.replies, self.requests, self.refusals = [], [], [], []
        self.max_size, self.max_samples = 4 * MIB, 16000
        self.paid_until = self.replied_at = time.monotonic()
        self.may_reply = threading.Event()
        self.may_reply.set()
        self.thread = None

    def come_up(self):
        """Until then, connections are refused."""
        self.server_activate()
        self.thread = threading.Thread(target=self.serve_forever, args=[0.05])
        self.thread.start()

    def handle_error(self, request, address):
        """A client may hang up."""

    def admit(self, upload):
        labels = upload.labels
        if upload.size > self.max_size:
            raise Refusal(400, f"{upload.size} exceeds the limit (max_profile_size_byte)")
        if len(upload.samples) > self.max_samples:
            raise Refusal(400, "too many samples (max_profile_stacktrace_samples)")
        if any(len(sample.stack) > 1000 for sample in upload.samples):
            raise Refusal(400, "a real server would drop the leaves")
        if not time.time() - 3600 <= upload.time <= time.time() + 600:
            raise Refusal(400, f"profile '{labels}' is outside of ingestion window")
        if not labels.get("service_name") or not labels.get("__name__"):
            raise Refusal(400, "a series needs a name and a service")
        for sample in upload.samples:
            every = {**labels, **sample.labels}
            if len(every) > 30 or not all(re.fullmatch(r"[a-zA-Z_]\w*", key) for key in every):
                raise Refusal(400, "invalid labels")
        # The limit is 4 MiB a second, in bursts of 2 MiB. An upload is charged from the earliest
        # moment at which it can have been sent, so the server's delays count against no client.
        paid_until = max(self.paid_until, self.replied_at) + upload.size / (4 * MIB)
        if upload.size > 2 * MIB or paid_until > time.monotonic() + 0.5:
            raise Refusal(429, "push rate limit exceeded")
        self.paid_until = paid_until
        self.uploads.append(upload)

    def stored(self):
        """It keeps one profile for each series and millisecond."""
        return list(
            {
                (*sorted(upload.labels.items()), int(upload.time * 1000)): upload
                for upload in self.uploads
            }.values()
        )

    def total(self, kind, function=None):
        return sum(
            sample.values.get(kind, 0)
            for upload in self.stored()
            for sample in upload.samples
            if function in (None, *sample.stack)
        )


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def read_uploads(self, body):
        url = urllib.parse.urlsplit(self.path)
        if url.path == ROUTE and self.headers["Content-Type"] == "application/proto":
            for series in map(fields, fields(body)[1]):
                labels = {p[1][0].decode(): b"".join(p[2]).decode() for p in map(fields, series[1])}
                for sample in series[2]:
                    yield Upload(labels, fields(sample)[1][0], self.headers)
        elif url.path == "/ingest":
            query = dict(urllib.parse.parse_qsl(url.query))
            name = re.fullmatch(r"([\w.-]+)\{([^{}]*)\}", query["name"])
            if not name or query["format"] != "pprof" or query["from"] > query["until"]:
                raise Refusal(400, "bad name")
            labels = dict(pair.split("=") for pair in name[2].split(","))
            upload = Upload({"service_name": name[1], **labels}, body, self.headers)
            upload.labels["__name__"] = upload.types[0]
            yield upload
        else:
            raise Refusal(404, "no such route")

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append((time.monotonic(), self.path))
        server.may_reply.wait()
        reply = server.replies.pop(0) if server.replies else None
        if not reply:
            reply = 200, {}, ""
            try:
                for upload in self.read_uploads(body):
                    server.admit(upload)
            except Refusal as refusal:
                server.refusals.append(refusal.args)
                reply = refusal.args[0], {}, refusal.args[1]
        status, headers, text = reply
        server.replied_at = time.monotonic()
        self.send_response(status)
        for header in {**headers, "Content-Length": len(text.encode())}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.fixture
def absent(box):
    """A server that is not up yet. In the end, Go's pprof must agree with each body."""
    server = Server()
    yield server
    server.may_reply.set()
    if server.thread:
        server.shutdown()
    server.server_close()
    tool = box.sh("HOME=$PWD go tool -n pprof").strip() if server.uploads else None
    for upload in server.stored():
        (box / "body.pb.gz").write_bytes(upload.body)
        raw = box.sh(f"HOME=$PWD {tool} -raw -symbolize=none body.pb.gz")
        assert sum(map(int, re.findall(r"^ +(\d+)[ \d]*: [\d ]+$", raw, re.M))) == sum(
            sample.values[upload.types[0]] for sample in upload.samples
        )


@pytest.fixture
def server(absent):
    absent.come_up()
    return absent
