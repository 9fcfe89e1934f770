"""The TensorFlow backend: Keras layers and a gradient tape, compiled by XLA."""

from tercet.trainers.backends.tensorflow.engine import TensorFlowEngine
from tercet.trainers.backends.tensorflow.startup import tf
from tercet.trainers.contract import Engine, Job


def devices() -> list[str]:
    # A build without CUDA may list Apple's GPU, for which XLA cannot compile.
    n_gpus = len(tf.config.get_visible_devices("GPU")) if tf.test.is_built_with_cuda() else 0
    return [f"cuda:{index}" for index in range(n_gpus)]


def create_engine(job: Job, device: str) -> Engine:
    if device == "cpu":
        return TensorFlowEngine(job, "/CPU:0")
    # By default TensorFlow rounds the factors of float32 products to ten bits.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    return TensorFlowEngine(job, device.replace("cuda", "/GPU"))
