"""Node and the two browsers, each running JavaScript in a project that has installed the package from its tarball."""

import base64
import itertools
import json
import os
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from selenium import webdriver
from selenium.webdriver.remote.webdriver import WebDriver
from serve import BUILD, Server

HERE = Path(__file__).resolve().parent
NODE = BUILD / "emscripten/sdk/bin/node"
NUMBERS = itertools.count()


class ScriptError(Exception):
    """Its text is the JavaScript error's class and message."""


def install_package(project: Path) -> Path:
    tarball = max((BUILD / "web").glob("halfpixel-*.tgz"), key=lambda path: path.stat().st_mtime)
    (project / "package.json").write_text('{"type": "module"}')
    options = ["--offline", "--no-audit", "--no-fund", "--silent", "--cache", str(project / ".cache")]
    subprocess.run([NODE, NODE.with_name("npm"), "install", *options, tarball], cwd=project, check=True)
    shutil.copytree(HERE / "project", project, dirs_exist_ok=True)
    return project


@contextmanager
def serving(folders: Mapping[str, Path], is_isolated: bool = True) -> Iterator[Server]:
    with Server(folders, is_isolated=is_isolated) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def start_browser(name: str) -> WebDriver:
    """Headless, with a made-up camera. Given each program's path, Selenium neither downloads nor reports anything."""
    os.environ["SE_OFFLINE"] = os.environ["SE_AVOID_STATS"] = "true"
    driver: WebDriver
    if name == "chromium":
        chromium = webdriver.ChromeOptions()
        chromium.binary_location = "/usr/bin/chromium"
        flags = ["headless", "disable-gpu", "use-fake-device-for-media-stream", "use-fake-ui-for-media-stream"]
        # Its sandbox does not start as root.
        for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
            chromium.add_argument(f"--{flag}")
        driver = webdriver.Chrome(chromium, webdriver.ChromeService("/usr/bin/chromedriver"))
    else:
        firefox = webdriver.FirefoxOptions()
        firefox.binary_location = "/usr/bin/firefox-esr"
        firefox.add_argument("-headless")
        firefox.set_preference("media.navigator.streams.fake", True)
        firefox.set_preference("media.navigator.permission.disabled", True)
        driver = webdriver.Firefox(firefox, webdriver.FirefoxService(str(BUILD / "emscripten/tools/bin/geckodriver")))
    driver.set_script_timeout(110)
    return driver


class Host:
    package = "halfpixel"

    def __init__(self, project: Path) -> None:
        self.project = project

    def locate(self, path: Path) -> str:
        """What a script calls the file."""
        return str(path)

    def call(self, script: str) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, body: str, **arguments: Any) -> Any:
        """What an async function returns. It sees `halfpixel`, `helpers` and the arguments, whose paths are located."""
        script = f"script{next(NUMBERS)}.js"
        (self.project / script).write_text(
            f'import * as halfpixel from "{self.package}";\nimport * as helpers from "./helpers.js";\n'
            f"const {{ {', '.join(arguments)} }} = {json.dumps(arguments, default=self.encode)};\n"
            f"export default async () => {{ {body} }};\n"
        )
        reply = self.call(f"./{script}")
        if "error" in reply:
            raise ScriptError(reply["error"])
        return reply.get("result")

    def encode(self, value: Path | NDArray[Any]) -> Any:
        """An array goes by way of a file, for helpers.readTensor."""
        if isinstance(value, Path):
            return self.locate(value)
        file = self.project / f"array{next(NUMBERS)}"
        file.write_bytes(value.tobytes())
        return {"dtype": value.dtype.name, "shape": value.shape, "file": self.locate(file)}


class Node(Host):
    def call(self, script: str) -> dict[str, Any]:
        """It fails unless the process then ends by itself."""
        main = f'import {{ attempt }} from "./helpers.js"; console.log(await attempt("{script}"));'
        command = [str(NODE), "--input-type=module", "--eval", main]
        done = subprocess.run(command, cwd=self.project, stdout=subprocess.PIPE, check=True, timeout=300)
        return dict(json.loads(done.stdout))


class Browser(Host):
    package = "./node_modules/halfpixel/index.js"

    def __init__(self, project: Path, driver: WebDriver, server: Server) -> None:
        super().__init__(project)
        self.driver = driver
        self.server = server
        driver.get(server.url)

    def locate(self, path: Path) -> str:
        prefix = f"/folder{next(NUMBERS)}/"
        self.server.folders = {prefix: path.parent, **self.server.folders}
        return prefix + path.name

    def call(self, script: str) -> dict[str, Any]:
        reply = self.driver.execute_async_script("window.attempt(arguments[0]).then(arguments[1])", script)
        return dict(json.loads(reply))


def decode(tensors: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """The reverse of helpers.encode."""
    return {
        name: np.frombuffer(base64.b64decode(tensor["base64"]), tensor["dtype"]).reshape(tensor["shape"])
        for name, tensor in tensors.items()
    }
