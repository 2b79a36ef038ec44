"""A real forge on loopback."""

import json
import os
import pwd
import subprocess
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..rig import DIRECT, PASSWORD, TOOLS, free_port, wait_until
from .shell import Shell

USER = "bench"
CONFIGURATION = """\
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
"""


class Gitea:
    def __init__(self, stack: ExitStack) -> None:
        self.folder, port = Path(stack.enter_context(TemporaryDirectory())), free_port()
        self.address = f"127.0.0.1:{port}"
        (self.folder / "app.ini").write_text(CONFIGURATION.format(port=port))
        # Gitea does not run as root.
        self.account = pwd.getpwnam("nobody") if os.getuid() == 0 else None
        if self.account:
            for path in (self.folder, self.folder / "app.ini"):
                os.chown(path, self.account.pw_uid, self.account.pw_gid)
        self.run("migrate")
        person = ("--username", USER, "--password", PASSWORD, "--email", "bench@example.com")
        self.run("admin", "user", "create", *person, "--must-change-password=false")
        self.token = self.run("admin", "user", "generate-access-token", "--username", USER, "--raw").split()[-1]
        server = self.start("web", output=stack.enter_context((self.folder / "output.txt").open("w")).fileno())
        stack.callback(server.wait)
        stack.callback(server.kill)
        wait_until("Gitea is up", self.answers, patience=60)

    def start(self, *arguments: str, output: int) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [TOOLS / "gitea", "--work-path", self.folder, "--config", self.folder / "app.ini", *arguments],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder)},
            user=self.account.pw_uid if self.account else None,
            group=self.account.pw_gid if self.account else None,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *arguments: str) -> str:
        process = self.start(*arguments, output=subprocess.PIPE)
        output, _ = process.communicate()
        if process.returncode:
            raise RuntimeError(f"`gitea {arguments[0]}` failed: {output}")
        return output

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Authorization": f"token {self.token}"}
        with DIRECT.open(urllib.request.Request(f"http://{self.address}/api/v1/{path}", data, headers)) as response:
            return json.load(response)

    def count_requests(self) -> int:
        """Counts those that it has logged, git's among them."""
        # Its log is written a moment later.
        time.sleep(1)
        return (self.folder / "output.txt").read_text().count("router: completed")

    def answers(self) -> bool:
        try:
            return bool(self.call("version"))
        except OSError:
            return False

    def publish(self, name: str, shell: Shell) -> str:
        """Makes a new repository the checkout's `origin`, and gives its full name."""
        repository = f"{USER}/{name}"
        self.call("user/repos", {"name": name, "default_branch": "main"})
        shell.git("remote", "add", "origin", f"http://{USER}:{self.token}@{self.address}/{repository}.git")
        shell.git("push", "--quiet", "origin", "main")
        # Gitea takes note of a push a moment later, and Renovate skips a repository that counts as empty.
        wait_until(f"{name} is pushed", lambda: not self.call(f"repos/{repository}")["empty"])
        return repository
