import pynvml
import pytest

from service.devices import DeviceError, UnusableDevice, cpu, explain
from service.devices.discovery import find_devices
from service.devices.usage import Meter
from tests.support.hardware import EIGHT_H100, h100, mig_slice, plug_in_gpus, plug_in_tpus, refuse


def names(*arguments):
    return [device.name for device in find_devices(*arguments).devices]


def test_a_gpu_host_offers_each_card_and_one_cpu(monkeypatch):
    plug_in_gpus(monkeypatch, EIGHT_H100)
    *gpus, processor = find_devices().devices
    assert [(gpu.index, gpu.uuid) for gpu in gpus] == list(enumerate(c.uuid for c in EIGHT_H100))
    assert {(gpu.kind, gpu.model, gpu.memory_gib) for gpu in gpus} == {
        ("gpu", "NVIDIA H100 80GB HBM3", 79.6)
    }
    assert (processor.name, processor.memory_gib > 0) == ("cpu:0", True)
    assert names("gpu:2,cpu:2") == ["gpu:0", "gpu:1", "cpu:0", "cpu:1"]
    assert names("cpu", 2) == ["cpu:0", "cpu:1"]


@pytest.mark.parametrize(
    ("visible", "cards"),
    [
        ("5, 2", [5, 2]),
        ("", []),
        ("-1", []),
        ("0,2,-1,1", [0, 2]),
        ("1,9,2", [1]),
        ("3,3", [3]),
        (f"{EIGHT_H100[6].uuid},GPU-4", [6, 4]),
        ("GPU-", []),
    ],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(monkeypatch, visible, cards):
    plug_in_gpus(monkeypatch, EIGHT_H100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    found = [device.uuid for device in find_devices().devices if device.kind == "gpu"]
    assert found == [EIGHT_H100[number].uuid for number in cards]


def test_a_sliced_card_is_offered_as_its_slices(monkeypatch):
    slices = (mig_slice(1), mig_slice(2))
    plug_in_gpus(monkeypatch, [h100(0, slices), h100(1)])
    assert [device.memory_gib for device in find_devices("gpu").devices] == [39.5, 39.5, 79.6]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", slices[1].uuid)
    assert [device.uuid for device in find_devices("gpu").devices] == [slices[1].uuid]


def test_a_broken_driver_is_named_and_a_missing_one_is_no_fault(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: refuse(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
    assert names("auto", 2) == ["cpu:0", "cpu:1"]
    with pytest.raises(DeviceError, match="gpu:1, and this host has none"):
        find_devices("gpu")
    mismatch = pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: refuse(mismatch))
    with pytest.raises(DeviceError, match="version mismatch"):
        find_devices("gpu")
    assert names("cpu") == names() == ["cpu:0"]
    assert "version mismatch" in explain(find_devices().left_out)[0]


def test_a_dead_card_stops_only_a_worker_that_wants_it(monkeypatch):
    plug_in_gpus(monkeypatch, EIGHT_H100)

    def handle(number):
        return refuse(pynvml.NVML_ERROR_GPU_IS_LOST) if number == 3 else EIGHT_H100[number]

    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", handle)
    with pytest.raises(DeviceError, match="GPU 3 does not answer"):
        find_devices("gpu")
    assert names() == [*(f"gpu:{index}" for index in range(8) if index != 3), "cpu:0"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,4")
    assert [each.uuid for each in find_devices("gpu").devices] == [
        c.uuid for c in EIGHT_H100[2:5:2]
    ]


def failing(*indices):
    return lambda devices: [
        UnusableDevice.of(each, "no cuDNN.") if each.index in indices else each for each in devices
    ]


def test_auto_leaves_out_what_fails_its_trial_and_a_named_device_is_an_error(monkeypatch):
    plug_in_gpus(monkeypatch, EIGHT_H100[:2])
    assert names("auto", 3, failing(0)) == ["gpu:1", "cpu:0"]
    assert names("auto", 3, failing(0, 1)) == ["cpu:0", "cpu:1", "cpu:2"]
    assert names("gpu:1", None, failing(1)) == ["gpu:0"]
    with pytest.raises(DeviceError, match=r"^Cannot use gpu:1 \(NVIDIA H100 80GB HBM3\): no cuDNN"):
        find_devices("gpu,cpu", None, failing(1))


def test_nothing_is_tried_for_a_worker_without_accelerators(monkeypatch, tmp_path):
    plug_in_tpus(monkeypatch, tmp_path, chips=0)
    assert names("auto", None, pytest.fail) == ["cpu:0"]
    plug_in_gpus(monkeypatch, EIGHT_H100)
    assert names("cpu", None, pytest.fail) == ["cpu:0"]


def test_a_tpu_7x_is_not_offered(monkeypatch, tmp_path):
    plug_in_tpus(monkeypatch, tmp_path, "0x0076")
    assert names("auto", None, pytest.fail) == ["cpu:0"]
    with pytest.raises(DeviceError, match=r"tpu:3 \(TPU 7x\): Google does not support TensorFlow"):
        find_devices("tpu")


def test_tpu_chips_are_told_from_other_devices_of_their_vendor(monkeypatch, tmp_path):
    plug_in_tpus(monkeypatch, tmp_path)
    assert names() == ["tpu:0", "tpu:1", "tpu:2", "tpu:3", "cpu:0"]
    assert (find_devices().devices[0].model, find_devices().devices[0].memory_gib) == (
        "TPU v5e",
        16,
    )
    with pytest.raises(DeviceError, match="has only 4"):
        find_devices("tpu:8")


@pytest.mark.parametrize("choice", ["", "gpus", "cpu:0", "cpu:-1", "cpu,cpu", "cpu:9999"])
def test_a_wrong_choice_of_devices_shows_right_ones(choice):
    with pytest.raises(DeviceError, match="such as gpu, cpu:2"):
        find_devices(choice)


def test_a_trainer_measures_its_own_gpus(monkeypatch):
    plug_in_gpus(monkeypatch, EIGHT_H100)
    values = Meter(find_devices().devices[5:6]).read()
    assert values.pop("device/gpu0/utilization") == 0.87
    assert values.pop("device/gpu0/memory_gib") == 0.5
    assert values.keys() == {"device/cpu/utilization", "device/cpu/memory_gib"}


@pytest.mark.parametrize(
    ("quota", "cores"), [("max", 8), (200_000, 2), (250_000, 3), (10_000, 1), (1_600_000, 8)]
)
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, quota, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(cpu, "CGROUP", tmp_path)
    (tmp_path / "cpu.max").write_text(f"{quota} 100000\n")
    assert cpu.usable_cores() == cores
