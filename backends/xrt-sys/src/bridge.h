// The C++ side of bridge.rs, which documents each call.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "rust/cxx.h"
#include "xrt/xrt_bo.h"
#include "xrt/xrt_device.h"
#include "xrt/xrt_kernel.h"

#if __has_include("xrt/experimental/xrt_ip.h") && __has_include("xrt/xrt_hw_context.h")
#include "xrt/experimental/xrt_ip.h"
#include "xrt/experimental/xrt_system.h"
#else
#include "experimental/xrt_ip.h"
#include "experimental/xrt_system.h"
#endif

#if __has_include("xrt/xrt_hw_context.h")
#include "xrt/xrt_hw_context.h"
#define XPU_HARDWARE_CONTEXTS
#endif

namespace xpu {

struct Parameter;

struct Xclbin {
  xrt::xclbin handle;

  rust::Vec<rust::String> kernels() const;
  rust::Vec<Parameter> parameters(rust::Str kernel) const;
};

struct Buffer {
  mutable xrt::bo handle;
  // Shared with the buffer's parts, which map the same memory.
  std::shared_ptr<std::mutex> mapping;

  void write(size_t offset, rust::Slice<const uint8_t> bytes) const;
  void read(size_t offset, rust::Slice<uint8_t> bytes) const;
  std::unique_ptr<Buffer> tail(size_t offset) const;
  uint64_t address() const;
};

struct Run {
  xrt::run handle;

  void set_buffer(int32_t argument, const Buffer& buffer);
  void set_value(int32_t argument, rust::Slice<const uint8_t> bytes);
  void start();
  uint32_t wait(uint32_t milliseconds) const;
  void abort();
};

struct Kernel {
  xrt::kernel handle;

  int32_t group_id(int32_t argument) const;
  std::unique_ptr<Run> prepare() const;
};

struct Ip {
  mutable xrt::ip handle;

  uint32_t read_register(uint32_t offset) const;
  void write_register(uint32_t offset, uint32_t value) const;
};

struct Context {
  xrt::device device;
  xrt::uuid uuid;
#ifdef XPU_HARDWARE_CONTEXTS
  std::optional<xrt::hw_context> hardware;
#endif

  std::unique_ptr<Kernel> kernel(rust::Str name) const;
  std::unique_ptr<Ip> ip(rust::Str name) const;
};

struct Device {
  mutable xrt::device handle;

  rust::String name() const;
  rust::String pci_address() const;
  std::unique_ptr<Buffer> allocate(size_t bytes, uint32_t flags, uint32_t group) const;
  std::unique_ptr<Context> load(const Xclbin& xclbin) const;
  std::unique_ptr<Context> create_context(const Xclbin& xclbin) const;
};

rust::String version();
uint32_t device_count();
std::unique_ptr<Device> open_device(uint32_t index);
std::unique_ptr<Xclbin> parse_xclbin(rust::Slice<const uint8_t> bytes);

}  // namespace xpu

namespace rust::behavior {

// cxx's own handler lets anything but a std::exception end the process.
template <typename Try, typename Fail>
static void trycatch(Try&& call, Fail&& fail) noexcept try {
  call();
} catch (const std::exception& error) {
  fail(error.what());
} catch (...) {
  fail("XRT threw an exception of unknown type");
}

}  // namespace rust::behavior
