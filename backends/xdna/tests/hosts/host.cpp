// An XRT program for count.s, in a folder with its files. Its argument chooses the flow.

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "xrt/experimental/xrt_elf.h"
#include "xrt/experimental/xrt_ext.h"
#include "xrt/experimental/xrt_kernel.h"
#include "xrt/experimental/xrt_module.h"
#include "xrt/xrt_bo.h"
#include "xrt/xrt_device.h"
#include "xrt/xrt_hw_context.h"
#include "xrt/xrt_kernel.h"

namespace {

constexpr uint32_t kWords = 1024;
constexpr size_t kBytes = 4 * kWords;
constexpr uint64_t kTransactions = 3;

xrt::hw_context context_for_xclbin(xrt::device& device) {
  return {device, device.register_xclbin(xrt::xclbin(std::string("final.xclbin")))};
}

xrt::bo ramp(xrt::bo buffer) {
  for (uint32_t word = 0; word < buffer.size() / 4; ++word) buffer.map<uint32_t*>()[word] = 7 * word;
  buffer.sync(XCL_BO_SYNC_BO_TO_DEVICE);
  return buffer;
}

xrt::bo data(xrt::device& device, size_t bytes = kBytes) {
  return ramp(xrt::bo(device, bytes, XRT_BO_FLAGS_HOST_ONLY, 0));
}

void expect(xrt::bo buffer, uint32_t added) {
  buffer.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
  for (uint32_t word = 0; word < kWords; ++word) {
    if (buffer.map<uint32_t*>()[word] != 7 * word + added) {
      throw std::runtime_error("word " + std::to_string(word) + " lacks " + std::to_string(added));
    }
  }
}

struct Design {
  xrt::hw_context context;
  xrt::kernel kernel;
  xrt::bo stream;

  explicit Design(xrt::device& device, uint32_t stream_flags = XCL_BO_FLAGS_CACHEABLE)
      : context(context_for_xclbin(device)), kernel(context, "MLIR_AIE") {
    std::ifstream file("insts.bin", std::ios::binary);
    const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
    stream = xrt::bo(device, bytes.size(), stream_flags, kernel.group_id(1));
    stream.write(bytes.data());
    stream.sync(XCL_BO_SYNC_BO_TO_DEVICE);
  }

  xrt::run prepare(const xrt::bo& from, const xrt::bo& to) {
    xrt::run run(kernel);
    run.set_arg(0, kTransactions);
    run.set_arg(1, stream);
    run.set_arg(2, static_cast<uint32_t>(stream.size() / 4));
    run.set_arg(3, from);
    run.set_arg(4, to);
    return run;
  }

  xrt::run start(const xrt::bo& from, const xrt::bo& to) {
    xrt::run run = prepare(from, to);
    run.start();
    return run;
  }
};

void one_run(xrt::device& device) {
  Design design(device);
  const xrt::bo from = data(device), to = data(device);
  design.start(from, to).wait2();
  expect(to, 1);
}

void contexts(xrt::device& device) {
  Design first(device), second(device);
  const xrt::bo from = data(device), to = data(device);
  for (const auto& [design, added] : {std::pair{&first, 1}, {&first, 2}, {&second, 1}, {&first, 3}}) {
    design->start(from, to).wait2();
    expect(to, added);
  }
}

void sub_buffers(xrt::device& device) {
  Design design(device);
  const xrt::bo whole = data(device, 2 * kBytes);
  const xrt::bo lower(whole, kBytes, 0), upper(whole, kBytes, kBytes);
  design.start(upper, lower).wait2();
  expect(lower, 7 * kWords + 1);
  expect(upper, 7 * kWords);
}

void own_memory(xrt::device& device) {
  Design design(device);
  alignas(4096) static uint32_t words[kWords];
  const xrt::bo own = ramp(xrt::bo(device, words, kBytes, XRT_BO_FLAGS_HOST_ONLY, 0));
  design.start(own, own).wait2();
  expect(own, 1);
}

// Thirty runs need two chains.
void runlist(xrt::device& device) {
  Design design(device);
  const xrt::bo sums = data(device);
  xrt::runlist list(design.context);
  for (int run = 0; run < 30; ++run) list.add(design.prepare(sums, sums));
  list.execute();
  list.wait();
  expect(sums, 30 * 31 / 2);
}

void run_module(xrt::device& device, const std::string& file, uint32_t added) {
  const xrt::module module{xrt::elf(file)};
  xrt::ext::kernel kernel(context_for_xclbin(device), module, "MLIR_AIE");
  const xrt::bo from = data(device), to = data(device);
  kernel(kTransactions, 0, 0, from, to).wait2();
  expect(to, added);
}

void instruction_elf(xrt::device& device) { run_module(device, "insts.elf", 1); }

void control_packets(xrt::device& device) { run_module(device, "packets.elf", 101); }

void full_elf(xrt::device& device) {
  xrt::ext::kernel kernel(xrt::hw_context(device, xrt::elf("full.elf")), "main:sequence");
  const xrt::bo from = data(device), to = data(device);
  kernel(from, to).wait2();
  expect(to, 1);
}

// Like many programs, these two ignore how their run ends.
void short_output(xrt::device& device) {
  const xrt::bo from = data(device), to = data(device, kBytes / 2);
  Design(device).start(from, to).wait();
}

void uncached_stream(xrt::device& device) {
  const xrt::bo from = data(device), to = data(device);
  Design(device, XRT_BO_FLAGS_HOST_ONLY).start(from, to).wait();
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)(xrt::device&)> flows = {
      {"xclbin", one_run},
      {"contexts", contexts},
      {"sub-buffers", sub_buffers},
      {"own-memory", own_memory},
      {"runlist", runlist},
      {"instruction-elf", instruction_elf},
      {"control-packets", control_packets},
      {"full-elf", full_elf},
      {"short-output", short_output},
      {"uncached-stream", uncached_stream}};
  xrt::device device(0);
  for (int word = 1; word < count; ++word) flows.at(words[word])(device);
  std::cout << "PASS\n";
}
