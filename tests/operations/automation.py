"""The real sensors and assets, driven in one process so that a test can move the clock."""

import json
import threading
import warnings
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import dagster as dg
from wildfire_assets.catalog import build_definitions

from wildfire_pipeline.cli.instance import NO_LOG_FILES, prepare_environment
from wildfire_pipeline.config import load_config


class Automation:
    def __init__(self, project, clock):
        self.project, self.clock, self.cursors, self.runs = project, clock, {}, []
        self.restart()

    def restart(self):
        config = load_config(self.project.config)
        home = str(prepare_environment(config))
        self.instance = dg.DagsterInstance.local_temp(home, overrides={"compute_logs": NO_LOG_FILES})
        self.definitions = build_definitions(config)

    def tick(self, name):
        context = dg.build_sensor_context(self.instance, self.cursors.get(name), definitions=self.definitions)
        result = self.definitions.resolve_sensor_def(name).evaluate_tick(context)
        self.cursors[name] = result.cursor
        return result

    def launch(self, request):
        with warnings.catch_warnings(action="ignore"):
            result = self.definitions.resolve_implicit_global_asset_job_def().execute_in_process(
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                instance=self.instance,
                asset_selection=request.asset_selection,
                partition_key=request.partition_key,
                tags=request.tags,
                raise_on_error=False,
            )
        self.runs.append((request.tags["wildfire/refresh"], request.tags["wildfire/task"], result.success))

    def settle(self):
        """Tick and run until nothing more is asked for. Returns the runs, as (region, task, success)."""
        before, sensors = len(self.runs), [sensor.name for sensor in self.definitions.sensors if sensor.name != "watch"]
        self.tick("watch") if "watch" not in self.cursors else None
        for _ in range(12):
            requests = [request for name in sensors for request in self.tick(name).run_requests or ()]
            for request in requests:
                self.launch(request)
            self.clock.shift(timedelta(seconds=20))
            if not requests:
                self.shown = self.tick("watch").asset_events
                return self.runs[before:]
        raise AssertionError(f"The automation does not come to rest: {self.runs[before:]}")


class Inbox(HTTPServer):
    """Takes Apprise's JSON notifications and the heartbeat."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _InboxHandler)
        self.messages, self.heartbeats, self.status = [], 0, 200
        address = f"127.0.0.1:{self.server_port}"
        self.environment = {
            "WILDFIRE_NOTIFY": f"json://{address}/secret-token",
            "WILDFIRE_HEARTBEAT_URL": f"http://{address}/secret-token",
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def take(self):
        lines, self.messages = [line for message in self.messages for line in message.splitlines()], []
        return lines


class _InboxHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
        self.server.messages += [message] * (self.server.status == 200)
        self.send_response(self.server.status)
        self.end_headers()

    def do_GET(self):
        self.server.heartbeats += 1
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass
