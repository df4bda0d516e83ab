"""The worker's side of a device check. Ways to fail that need hardware are played by a module."""

import pytest

from service.devices import Device, UnusableDevice
from service.worker import device_check
from tests.support.hardware import replace_tensorflow

GPU = Device(kind="gpu", uuid="GPU-a")
MISSING = (
    "I0000 00:00:1.5 7 dso_loader.cc:73] Could not load dynamic library '{}'; LD_LIBRARY_PATH: /"
)
NO_CUDA = "\n".join(
    [
        "WARNING: All log messages before absl::InitializeLog() is called are written to STDERR",
        "I0000 00:00:1.1    7 port.cc:153] oneDNN custom operations are on.",
        *map(MISSING.format, ["libcudart.so.12", "libcudart.so.12", "libcublas.so.12", "libcufft"]),
        "2026-01-02 03:04:05.678: W tensorflow/gpu_device.cc:2342] Cannot dlopen some libraries.",
        "Skipping registering GPU devices...",
    ]
)


def test_tensorflows_complaints_are_picked_from_its_log():
    assert device_check.complaints(NO_CUDA) == [
        "Could not load dynamic library 'libcudart.so.12'",
        "Could not load dynamic library 'libcublas.so.12'",
        "Cannot dlopen some libraries.",
    ]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("raise ImportError('no libnccl')", "TensorFlow did not start: ImportError: no libnccl."),
        (
            "print('F0000 00:00:1.5 7 cast.cc:9] INVALID_PTX', file=sys.stderr)\n"
            "os.kill(os.getpid(), 9)",
            'TensorFlow crashed (Killed). Its log says: "INVALID_PTX".',
        ),
    ],
)
def test_a_crash_is_a_fault_with_its_cause(monkeypatch, tmp_path, code, cause):
    replace_tensorflow(monkeypatch, tmp_path, code)
    assert device_check.fault_of([GPU]).startswith(f"{cause} A GPU needs")


def test_a_check_that_hangs_is_ended():
    assert device_check.fault_of([GPU], max_seconds=0).startswith("the check did not end within")


@pytest.mark.parametrize(("kind", "usable"), [("gpu", [True, False, True]), ("tpu", [False] * 3)])
def test_gpus_are_tried_one_by_one_and_tpu_chips_together(monkeypatch, kind, usable):
    devices = [Device(kind=kind, index=index) for index in range(3)]
    monkeypatch.setattr(
        device_check, "fault_of", lambda group: "broken" if devices[1] in group else None
    )
    tried = device_check.try_accelerators(devices)
    assert [device.name for device in tried] == [device.name for device in devices]
    assert [not isinstance(device, UnusableDevice) for device in tried] == usable


@pytest.mark.parametrize(("kind", "value"), [("gpu", "0"), ("tpu", "None")])
def test_only_a_tpus_check_may_load_its_library(monkeypatch, tmp_path, kind, value):
    replace_tensorflow(monkeypatch, tmp_path, "sys.exit(str(os.getenv('TPU_LOAD_LIBRARY')))")
    assert device_check.fault_of([Device(kind=kind)]).startswith(
        f"TensorFlow did not start: {value}."
    )
