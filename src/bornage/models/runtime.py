"""How ONNX Runtime is set up, on a CPU or a GPU."""

import os
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from bornage.errors import ModelError, SettingsError
from bornage.settings import Device

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC"}
"""By default it times every algorithm anew for each size of tile."""
AS_REQUESTED = 1
"""An arena otherwise doubles whenever it grows."""


def start_session(path: Path, device: Device) -> Any:
    """Return an ONNX Runtime session that uses one core, or a GPU with the network's weights as floats."""
    runtime = _runtime()
    providers: list[Any] = [CPU]
    if device == "cuda":
        if CUDA not in runtime.get_available_providers():
            raise SettingsError(
                "--device cuda needs an NVIDIA GPU and the package onnxruntime-gpu in place of onnxruntime"
            )
        runtime.preload_dlls()  # CUDA's libraries, if pip installed them
        providers.insert(0, (CUDA, CUDA_OPTIONS))
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # what it would log of a failure, it raises too
    options.enable_mem_pattern = False  # it keeps a block of memory for every size of tile
    options.add_session_config_entry("session.use_env_allocators", "1")
    try:
        session = runtime.InferenceSession(network_for(path, device), options, providers)
    except Exception as error:  # its errors share no base class
        raise ModelError(f"{path} is missing, or no readable ONNX network") from error
    if device == "cuda" and CUDA not in session.get_providers():  # it falls back on the CPU by itself
        raise SettingsError("--device cuda: no GPU could be started; check the driver, CUDA and cuDNN")
    return session


def network_for(path: Path, device: Device) -> Path | bytes:
    """Return the network that a device runs best: the file itself, or for a GPU its float form."""
    if device == "cpu":
        return path
    from bornage.models.dequantization import float_network  # onnx is slow to import

    return float_network(path)


def releasing_memory() -> Any:
    """Return the options of a run that ends by handing the arena's idle memory back to the system."""
    options = _runtime().RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return options


@cache
def _runtime() -> ModuleType:
    """All networks share one arena, since each would otherwise keep the memory of its largest tiles."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read on import
    import onnxruntime as runtime

    memory = runtime.OrtMemoryInfo(
        "Cpu", runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, runtime.OrtMemType.DEFAULT
    )
    runtime.create_and_register_allocator(
        memory, runtime.OrtArenaCfg({"arena_extend_strategy": AS_REQUESTED})
    )
    module: ModuleType = runtime
    return module
