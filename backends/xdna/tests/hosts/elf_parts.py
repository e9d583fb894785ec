"""Turns final.xclbin and insts.bin into what aiebu-asm makes ELFs of, and writes test data."""

import json
from array import array
from pathlib import Path

xclbin = Path("final.xclbin").read_bytes()
pdi = xclbin[xclbin.index(bytes.fromhex("dd00000044332211")) :]
partition_words = int.from_bytes(pdi[0xD0:0xD4], "little")
Path("design.pdi").write_bytes(pdi[: 0x150 + 4 * partition_words])

stream = array("I", Path("insts.bin").read_bytes())
stream[4:4] = array("I", [1 << 16 | 8, 0, 0, 0])
stream[2] += 1
stream[3] += 16
Path("loading.bin").write_bytes(stream.tobytes())

kernel = {
    "name": "main",
    "arguments": [{"name": f"arg_{n}", "type": "char *", "offset": hex(8 * n)} for n in range(2)],
    "PDIs": [{"id": 1, "PDI_file": "design.pdi"}],
    "instance": [{"id": "sequence", "TXN_ctrl_code_file": "loading.bin"}],
}
Path("full.json").write_text(json.dumps({"xrt-kernels": [kernel]}))

# In place of control packets, the stream's input: the design then shows that they arrive.
packets = {"xrt_id": 0, "logical_id": -1, "size_in_bytes": 4096, "ctrl_pkt_buffer": 1, "name": "packets"}
Path("packets.json").write_text(json.dumps({"external_buffers": {"buffer0": packets}}))
Path("packets.bin").write_bytes(array("I", range(100, 100 + 7 * 1024, 7)).tobytes())

Path("x.bin").write_bytes(array("I", range(1024)).tobytes())
Path("y.bin").write_bytes(array("I", range(1, 1025)).tobytes())
