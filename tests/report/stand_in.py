"""A stand-in for Label Studio on 127.0.0.1, with the calls that a round makes and no others."""

import json
import re
import time
from base64 import urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

USERS = {2: "ann@example.org", 3: "bo@example.org", 4: "cy@example.org"}
LEGACY_TOKEN = "1e9ac4" * 6


def signed(kind, seconds):
    """Return a JSON web token. The SDK reads it without checking its signature."""
    parts = {"alg": "HS256"}, {"token_type": kind, "exp": int(time.time()) + seconds}, kind
    return ".".join(urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") for p in parts)


class StandIn(HTTPServer):
    """Project 1. `changes` logs each change; after `breaks_after` of them the next is refused."""

    def __init__(self, tasks):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.project = {"id": 1, "sampling": "Sequential sampling", "maximum_annotations": 1}
        self.project |= {"skip_queue": "REQUEUE_FOR_OTHERS", "model_version": ""}
        self.tasks = {
            n: {"id": n, "data": {"text": f"Task {n}"}, "overlap": 1, "is_labeled": False}
            | {"annotations": [], "predictions": []}
            for n in range(1, tasks + 1)
        }
        self.changes, self.breaks_after, self.page_size, self.count = [], None, 7, 0
        self.tokens = {f"Token {LEGACY_TOKEN}"}
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def annotate(self, task, user, label):
        """Add an annotation, or with no label a skip."""
        self.count += 1
        answer = {"from_name": "kind", "type": "choices", "value": {"choices": [label]}}
        task["annotations"].append(
            {"id": self.count, "completed_by": user, "result": [answer] if label else []}
            | {"was_cancelled": not label, "ground_truth": False}
        )
        task["is_labeled"] = sum(bool(a["result"]) for a in task["annotations"]) >= task["overlap"]

    def work(self, answer):
        """Have the team label all that is open. As on the server, nobody gets a task twice."""
        before = self.count
        for number, task in self.tasks.items():
            for user in sorted(USERS, key=lambda user: (user + number) % 3):
                if not task["is_labeled"] and user not in self.met(task):
                    self.annotate(task, user, answer(number, user))
        return self.count - before

    def met(self, task):
        return [each["completed_by"] for each in task["annotations"]]

    def reply(self, method, path, query, body):
        if (method, path) == ("GET", "projects/1"):
            counts = {"task_number": len(self.tasks), "total_annotations_number": self.count}
            return 200, self.project | counts | {"skipped_annotations_number": 0}
        if (method, path) == ("GET", "users"):
            return 200, [{"id": number, "email": email} for number, email in USERS.items()]
        if (method, path) == ("GET", "tasks"):
            size = min(int(query["page_size"]), self.page_size)
            page = list(self.tasks.values())[(int(query["page"]) - 1) * size :][:size]
            return (200, {"tasks": page, "total": len(self.tasks)}) if page else (404, {})
        if method == "GET":
            return 404, {}
        if len(self.changes) == self.breaks_after:
            return 401, {"detail": f"Token {LEGACY_TOKEN} has expired"}
        self.changes.append((method, path, body))
        if method == "PATCH" and re.fullmatch(r"tasks/\d+", path):
            changed = self.tasks[int(path[6:])]
        elif (method, path) == ("PATCH", "projects/1"):
            changed = self.project
        elif (method, path) == ("POST", "predictions"):
            self.tasks[body["task"]]["predictions"].append(changed := {"id": body["task"]})
        else:
            assert method == "PATCH" and path.startswith("predictions/")
            changed = self.tasks[int(path[12:])]["predictions"][-1]
        changed |= body
        return 200, changed


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        address = urlsplit(self.path)
        path = address.path.removeprefix("/api/").rstrip("/")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        if path == "token/refresh":
            status, reply = 200, {"access": signed("access", 300)}
            self.server.tokens.add(f"Bearer {reply['access']}")
        elif self.headers["Authorization"] not in self.server.tokens:
            status, reply = 401, {"detail": self.headers["Authorization"]}
        else:
            status, reply = self.server.reply(
                self.command, path, dict(parse_qsl(address.query)), body
            )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass
