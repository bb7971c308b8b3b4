"""`wildfire up`: the Dagster webserver and daemon, as one foreground command."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from wildfire_pipeline.cli.instance import event_log_held_open, prepare_environment
from wildfire_pipeline.config import Config
from wildfire_pipeline.errors import BadFile, WildfireError

# Dagster has no login, so it must not listen beyond this machine.
HOST = "127.0.0.1"
LOCATION = ["--module-name", "wildfire_assets.definitions", "--log-level", "warning"]
QUIET_CODE_SERVER = ["--code-server-log-level", "warning"]
SECONDS_TO_STOP = 20


def serve(config: Config, port: int) -> None:
    if not config.settings.regions:
        raise BadFile(config.path, "it has no region. Add one with `wildfire init`.")
    if _is_listening(port):
        raise WildfireError(f"Port {port} is in use. Stop what listens there, or choose another with --port.")
    home = prepare_environment(config)
    os.environ |= {"DAGSTER_HOME": str(home), "WILDFIRE_CONFIG": str(config.path)}
    import dagster as dg

    # Two processes that create the databases at once can each find the other's half made.
    with dg.DagsterInstance.get() as instance:
        instance.all_asset_keys()
    commands = {
        "webserver": ["dagster_webserver", "--host", HOST, "--port", str(port)],
        "daemon": ["dagster._daemon", "run"],
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    processes = {
        name: subprocess.Popen([sys.executable, "-m", *command, *LOCATION, *QUIET_CODE_SERVER], cwd=home)
        for name, command in commands.items()
    }
    try:
        with event_log_held_open(home), suppress(KeyboardInterrupt):
            _watch(processes, port)
    finally:
        _stop(list(processes.values()))


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _watch(processes: dict[str, subprocess.Popen], port: int) -> None:
    announced = False
    while True:
        for name, process in processes.items():
            if process.poll() is not None:
                raise WildfireError(f"The Dagster {name} stopped with status {process.returncode}. See its log above.")
        if not announced and (announced := _is_listening(port)):
            print(f"Dagster is at http://{HOST}:{port} (Ctrl-C stops it)", flush=True)
        time.sleep(0.5)


def _stop(processes: list[subprocess.Popen]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            process.kill()
