"""A stock Firefox, driven over WebDriver BiDi. Playwright needs a build of its own."""

import itertools
import json
import os
import re
import subprocess
import time
from contextlib import closing, contextmanager

import websocket

PATIENCE = 30
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "ArrowDown": "\ue015"}


@contextmanager
def firefox(program, folder):
    """Downloads go to `folder`. With no name service and no background work, it stays off the network."""
    preferences = {
        "browser.download.dir": str(folder), "browser.download.folderList": 2,
        "browser.download.alwaysOpenPanel": False, "browser.download.viewableInternally.enabledTypes": "",
        "network.proxy.type": 0, "services.settings.server": "data:,#remote-settings-dummy/v1",
        "app.normandy.enabled": False, "nimbus.rollouts.enabled": False, "datareporting.healthreport.uploadEnabled": False,
        "network.dns.disabled": True, "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False, "datareporting.policy.dataSubmissionEnabled": False,
    }  # fmt: skip
    (profile := folder / "profile").mkdir()
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});"
        for name, value in preferences.items()
    )
    (profile / "user.js").write_text("\n".join(lines))
    command = [
        program,
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port",
        "0",
    ]
    log, settings = folder / "log", os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=settings) as process,
    ):
        try:
            address = wait(lambda: re.search(r"ws://127\.0\.0\.1:\d+", log.read_text()))[0]
            options = {"timeout": PATIENCE, "suppress_origin": True, "http_no_proxy": ["127.0.0.1"]}
            with closing(websocket.create_connection(f"{address}/session", **options)) as socket:
                yield Tab(socket, folder)
        finally:
            process.terminate()


def wait(check):
    deadline = time.monotonic() + PATIENCE
    while not (found := check()):
        assert time.monotonic() < deadline, "Firefox did not get there."
        time.sleep(0.03)
    return found


class Tab:
    def __init__(self, socket, downloads):
        self._socket, self._numbers, self._downloads, self.faults = (
            socket,
            itertools.count(),
            downloads,
            [],
        )
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        # In the tab that Firefox starts with, the address bar has the keyboard.
        self._id = self._send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.activate", context=self._id)

    def _send(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv())).get("id") != number:
            self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def visit(self, folder, width=1280, link=""):
        self._send(
            "browsingContext.setViewport",
            context=self._id,
            viewport={"width": width, "height": 800},
        )
        for url in ("about:blank", (folder / "report.html").as_uri() + link):
            self._send("browsingContext.navigate", context=self._id, url=url, wait="complete")
        self.until("document.body.dataset.ready")

    def evaluate(self, expression):
        whole = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        answer = self._send(
            "script.evaluate", expression=whole, target={"context": self._id}, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def until(self, expression):
        return wait(lambda: self.evaluate(expression))

    def press(self, selector, *keys):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")
        actions = [
            {"type": kind, "value": KEYS[key]} for key in keys for kind in ("keyDown", "keyUp")
        ]
        keyboard = {"type": "key", "id": "keyboard", "actions": actions}
        self._send("input.performActions", context=self._id, actions=[keyboard])

    def downloaded(self, name):
        path = self._downloads / name
        return wait(
            lambda: path.exists() and not any(self._downloads.glob("*.part")) and path.read_bytes()
        )
