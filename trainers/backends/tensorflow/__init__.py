"""The TensorFlow backend: Keras layers and a gradient tape, compiled by XLA."""

from tercet.trainers.backends.tensorflow.engine import TensorFlowEngine
from tercet.trainers.backends.tensorflow.objective import create_objective
from tercet.trainers.backends.tensorflow.own import TensorFlowOwnEngine
from tercet.trainers.backends.tensorflow.startup import tf, use_device
from tercet.trainers.contract import Engine, Job
from tercet.trainers.own.shape import OwnShape

__all__ = ["create_engine", "create_objective", "devices"]


def devices() -> list[str]:
    # A build without CUDA may list Apple's GPU, for which XLA cannot compile.
    n_gpus = len(tf.config.get_visible_devices("GPU")) if tf.test.is_built_with_cuda() else 0
    return [f"cuda:{index}" for index in range(n_gpus)]


def create_engine(job: Job, device: str) -> Engine:
    name = use_device(device)
    return TensorFlowOwnEngine(job, job.shape, name) if isinstance(job.shape, OwnShape) else TensorFlowEngine(job, name)
