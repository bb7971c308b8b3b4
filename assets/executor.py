"""The resource that runs training jobs through Dagster Pipes: in a process, a Docker container or a Kubernetes pod."""

import os
import sys
import warnings
from pathlib import Path
from typing import Any, Self

import dagster as dg

from wildfire_pipeline.config import Config
from wildfire_pipeline.errors import WildfireError
from wildfire_pipeline.product_settings import ExecutorSettings
from wildfire_pipeline.store import Store

WORKER = ["-m", "wildfire_pipeline.executor"]
MOUNT = "/store"


class GpuExecutor(dg.ConfigurableResource):
    backend: str
    gpus: int
    namespace: str
    image: str | None = None
    volume_claim: str | None = None
    kubeconfig: str | None = None

    @classmethod
    def of(cls, config: Config) -> Self:
        settings: ExecutorSettings = config.settings.executor
        kubeconfig = str(config.resolve(settings.kubeconfig)) if settings.kubeconfig else None
        return cls(**settings.model_dump(exclude={"device", "kubeconfig"}), kubeconfig=kubeconfig)

    def run(self, context: dg.AssetExecutionContext, store: Store, job: str) -> None:
        launch = {"local": self._local, "docker": self._docker, "kubernetes": self._kubernetes}[self.backend]
        try:
            with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
                launch(context, store.root.resolve(), job)
        except Exception as error:
            context.log.exception(f"The {self.backend} executor failed.")
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:300]
            raise WildfireError(
                f"The {self.backend} executor did not finish {job} ({cause}). Check [executor] in the settings and "
                "the run's log. Training resumes from its checkpoint when it is launched again."
            ) from error

    def _local(self, context: dg.AssetExecutionContext, store: Path, job: str) -> None:
        # -P keeps a project's own files from shadowing the modules that the worker imports.
        dg.PipesSubprocessClient().run(context=context, command=[sys.executable, "-P", *WORKER, str(store), job])

    def _docker(self, context: dg.AssetExecutionContext, store: Path, job: str) -> None:
        from dagster_docker import PipesDockerClient
        from docker.types import DeviceRequest, Mount

        container = {
            "mounts": [Mount(MOUNT, str(store), type="bind")],
            "device_requests": [DeviceRequest(count=self.gpus, capabilities=[["gpu"]])] if self.gpus else [],
            # What it writes must belong to the store's owner.
            "user": f"{os.getuid()}:{os.getgid()}",
            "network_mode": "none",
        }
        command = ["python", *WORKER, MOUNT, job]
        # Torch asks for the user's name, which an image does not know for an outside user.
        client = PipesDockerClient(env={"USER": "wildfire"})
        client.run(context=context, image=str(self.image), command=command, container_kwargs=container)

    def _kubernetes(self, context: dg.AssetExecutionContext, store: Path, job: str) -> None:
        from dagster_k8s import PipesK8sClient

        container: dict[str, Any] = {"volume_mounts": [{"name": "store", "mount_path": MOUNT}]}
        if self.gpus:
            container["resources"] = {"limits": {"nvidia.com/gpu": str(self.gpus)}}
        PipesK8sClient(env={"USER": "wildfire"}, kubeconfig_file=self.kubeconfig, poll_interval=2.0).run(
            context=context,
            image=self.image,
            command=["python", *WORKER, MOUNT, job],
            namespace=self.namespace,
            base_pod_spec={
                "containers": [container],
                "volumes": [{"name": "store", "persistent_volume_claim": {"claim_name": self.volume_claim}}],
                "security_context": {"run_as_user": os.getuid(), "run_as_group": os.getgid()},
            },
        )
