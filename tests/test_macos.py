"""The macOS paths, against stand-ins for the system's tools that print samples of their output.

The samples are made up in the tools' formats. None was captured on a Mac.
"""

import os

import psutil
import pytest

from firstbad.runner import machine, stacks
from firstbad.runner.gpu import GpuMeter

DISPLAYS = """Graphics/Displays:

    Apple M1 Pro:

      Chipset Model: Apple M1 Pro
      Type: GPU
      Total Number of Cores: 16
"""

REGISTRY = """+-o AGXAcceleratorG13X  <class AGXAcceleratorG13X, id 0x1000003f1, registered>
  | {
  |   "PerformanceStatistics" = {"Tiler Utilization %"=0,"Device Utilization %"=PERCENT}
  | }
  +-o AGXDeviceUserClient  <class AGXDeviceUserClient, id 0x100000a01, !registered>
  |   {
  |     "AppUsage" = ({"API"="Metal","accumulatedGPUTime"=SCREEN})
  |     "IOUserClientCreator" = "pid 160, WindowServer"
  |   }
  +-o AGXDeviceUserClient  <class AGXDeviceUserClient, id 0x100000b02, !registered>
      {
        "AppUsage" = ({"API"="Metal","accumulatedGPUTime"=OURS},{"accumulatedGPUTime"=7})
        "IOUserClientCreator" = "pid 4242, python3.9"
      }
"""

SAMPLE = """Analysis of sampling python (pid 4242) every 1 millisecond
Path:            /Users/someone/env/bin/python

Call graph:
    811 Thread_901
    + 811 metal_plugin::memcpy_dtoh  (in libmetal_plugin.dylib) + 180

Total number in stack (recursive counted multiple, when >=5):

Binary Images:
"""


@pytest.fixture
def tool(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


def printing(text):
    return f"cat <<'END'\n{text}\nEND"


@pytest.mark.parametrize(
    ("virtual", "displays", "gpu"), [(0, DISPLAYS, "Apple M1 Pro (16 cores)"), (1, "", "")]
)
def test_a_mac_is_described_by_chip_gpu_and_build(tool, virtual, displays, gpu):
    tool(
        "sysctl",
        f'case $2 in *arm64) echo 1;; *brand*) echo "Apple M1 Pro";; *) echo {virtual};; esac',
    )
    tool("sw_vers", "case $1 in -productVersion) echo 12.4;; *) echo 21F79;; esac")
    tool("system_profiler", printing(displays))
    assert machine.describe_mac().model_dump() == {
        "platform": "macos-arm64",
        "os": "macOS 12.4 (21F79)",
        "chip": "Apple M1 Pro",
        "gpu": gpu,
        "virtual_gpu": bool(virtual),
    }


def test_only_the_cases_own_use_of_the_gpu_is_work(tool):
    meter = GpuMeter(expected=False, system="darwin")

    def is_working(ours, screen=1, percent=3, pids=frozenset({4242})):
        values = REGISTRY.replace("OURS", str(ours)).replace("SCREEN", str(screen))
        tool("ioreg", printing(values.replace("PERCENT", str(percent))))
        return meter.is_working(set(pids))

    assert is_working(100) and is_working(200)
    assert not is_working(200, screen=999)
    assert is_working(200, percent=98)
    assert not is_working(200, percent=98, pids={77})


@pytest.mark.skipif(psutil.MACOS, reason="a Mac asks ioreg")
@pytest.mark.parametrize(("percent", "verdict"), [(95, "pass"), (0, "hang")])
def test_waiting_on_a_busy_gpu_is_no_hang(folder, index, tool, percent, verdict):
    tool("nvidia-smi", f"case $1 in *utilization*) echo {percent};; esac")
    index.add("lib", "1.0")
    folder.matrix("[packages.lib]\ngpu = true", lib=["1.0"])
    folder.case("waits", "import time; time.sleep(4)", stall=2)
    assert folder.json("matrix", PATH=os.environ["PATH"])["cells"][0]["verdict"] == verdict


def test_native_stacks_come_from_sample(tool, tmp_path):
    tool("sample", f"cat > \"$4\" <<'END'\n{SAMPLE}END")
    _, native = stacks.capture([psutil.Process()], tmp_path, system="darwin")
    assert "metal_plugin::memcpy_dtoh" in native
    assert "someone" not in native and "Binary Images" not in native


def test_a_stuck_sample_is_given_up(tool, tmp_path):
    tool("sample", "exec sleep 600")
    assert stacks.capture([psutil.Process()], tmp_path, system="darwin") == ("", "")
