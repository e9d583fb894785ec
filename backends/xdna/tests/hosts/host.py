"""A pyxrt program for count.s, in a folder with its files."""

from array import array
from pathlib import Path

import pyxrt

TO_DEVICE = pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE
FROM_DEVICE = pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE

device = pyxrt.device(0)
xclbin = pyxrt.xclbin("final.xclbin")
device.register_xclbin(xclbin)
context = pyxrt.hw_context(device, xclbin.get_uuid())
kernel = pyxrt.kernel(context, "MLIR_AIE")


def upload(content: bytes, flags: pyxrt.bo.flags, argument: int) -> pyxrt.bo:
    buffer = pyxrt.bo(device, len(content), flags, kernel.group_id(argument))
    buffer.write(content, 0)
    buffer.sync(TO_DEVICE)
    return buffer


instructions = Path("insts.bin").read_bytes()
stream = upload(instructions, pyxrt.bo.cacheable, 1)
source = upload(array("I", range(1024)).tobytes(), pyxrt.bo.host_only, 3)
target = upload(bytes(4096), pyxrt.bo.host_only, 4)
for added in (1, 2):
    # mlir-aie's Python runtime gives the length in bytes.
    state = kernel(3, stream, len(instructions), source, target).wait()
    assert state == pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED, state
    target.sync(FROM_DEVICE)
    assert bytes(target.map()) == array("I", range(added, 1024 + added)).tobytes()
print("PASS")
