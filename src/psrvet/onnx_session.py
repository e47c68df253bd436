"""The one place where ONNX Runtime is started: on one thread, silent, and without telemetry."""

from typing import Any


def onnx_session(graph: bytes) -> Any:
    """An `InferenceSession` on the CPU. Parallel work is done by processes."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # In case it was imported before psrvet.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )
