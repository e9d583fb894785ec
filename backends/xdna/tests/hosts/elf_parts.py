"""Turns final.xclbin and insts.bin into what aiebu-asm makes a full ELF of, and writes test data."""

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

Path("x.bin").write_bytes(array("I", range(1024)).tobytes())
Path("y.bin").write_bytes(array("I", range(1, 1025)).tobytes())
