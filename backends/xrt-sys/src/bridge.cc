#include "xpu-xrt-sys/src/bridge.h"

#include <stdexcept>

#include "xpu-xrt-sys/src/bridge.rs.h"

#if __has_include("xrt/detail/version-slim.h")
#include "xrt/detail/version-slim.h"
#elif __has_include("xrt/detail/version.h")
#include "xrt/detail/version.h"
#else
#include "version.h"
#endif

namespace xpu {
namespace {

template <typename T, typename... Fields>
std::unique_ptr<T> boxed(Fields&&... fields) {
  return std::unique_ptr<T>(new T{std::forward<Fields>(fields)...});
}

// XRT's own check can overflow, and its sync has none.
void check_range(const xrt::bo& buffer, size_t offset, size_t bytes) {
  if (offset > buffer.size() || bytes > buffer.size() - offset) {
    throw std::out_of_range("the range lies outside the buffer");
  }
}

}  // namespace

rust::String version() {
  return std::to_string(XRT_MAJOR(XRT_VERSION_CODE)) + "." +
         std::to_string(XRT_MINOR(XRT_VERSION_CODE));
}

uint32_t device_count() { return xrt::system::enumerate_devices(); }

std::unique_ptr<Device> open_device(uint32_t index) { return boxed<Device>(xrt::device(index)); }

rust::String Device::name() const {
  return rust::String::lossy(handle.get_info<xrt::info::device::name>());
}

rust::String Device::pci_address() const {
  return rust::String::lossy(handle.get_info<xrt::info::device::bdf>());
}

std::unique_ptr<Buffer> Device::allocate(size_t bytes, uint32_t flags, uint32_t group) const {
  xrt::bo buffer(handle, bytes, static_cast<xrt::bo::flags>(flags), group);
  return boxed<Buffer>(buffer, std::make_shared<std::mutex>());
}

std::unique_ptr<Context> Device::load(const Xclbin& xclbin) const {
  return boxed<Context>(handle, handle.load_xclbin(xclbin.handle));
}

std::unique_ptr<Context> Device::create_context(const Xclbin& xclbin) const {
#ifdef XPU_HARDWARE_CONTEXTS
  const xrt::uuid uuid = handle.register_xclbin(xclbin.handle);
  return boxed<Context>(handle, uuid, xrt::hw_context(handle, uuid));
#else
  throw std::runtime_error("this build's XRT has no hardware contexts; build against a current one");
#endif
}

std::unique_ptr<Xclbin> parse_xclbin(rust::Slice<const uint8_t> bytes) {
  return boxed<Xclbin>(xrt::xclbin(std::vector<char>(bytes.begin(), bytes.end())));
}

rust::Vec<rust::String> Xclbin::kernels() const {
  rust::Vec<rust::String> names;
  for (const xrt::xclbin::kernel& kernel : handle.get_kernels()) {
    names.push_back(rust::String::lossy(kernel.get_name()));
  }
  return names;
}

rust::Vec<Parameter> Xclbin::parameters(rust::Str kernel) const {
  const xrt::xclbin::kernel found = handle.get_kernel(std::string(kernel));
  if (!found) throw std::runtime_error("no such kernel");
  rust::Vec<Parameter> parameters;
  for (const xrt::xclbin::arg& argument : found.get_args()) {
    parameters.push_back({rust::String::lossy(argument.get_name()),
                          static_cast<size_t>(argument.get_size()), !argument.get_mems().empty(),
                          static_cast<uint32_t>(argument.get_offset())});
  }
  return parameters;
}

std::unique_ptr<Kernel> Context::kernel(rust::Str name) const {
#ifdef XPU_HARDWARE_CONTEXTS
  if (hardware) return boxed<Kernel>(xrt::kernel(*hardware, std::string(name)));
#endif
  return boxed<Kernel>(xrt::kernel(device, uuid, std::string(name)));
}

std::unique_ptr<Ip> Context::ip(rust::Str name) const {
  return boxed<Ip>(xrt::ip(device, uuid, std::string(name)));
}

int32_t Kernel::group_id(int32_t argument) const { return handle.group_id(argument); }

std::unique_ptr<Run> Kernel::prepare() const { return boxed<Run>(xrt::run(handle)); }

void Buffer::write(size_t offset, rust::Slice<const uint8_t> bytes) const {
  check_range(handle, offset, bytes.size());
  const std::lock_guard<std::mutex> lock(*mapping);
  handle.write(bytes.data(), bytes.size(), offset);
  handle.sync(XCL_BO_SYNC_BO_TO_DEVICE, bytes.size(), offset);
}

void Buffer::read(size_t offset, rust::Slice<uint8_t> bytes) const {
  check_range(handle, offset, bytes.size());
  const std::lock_guard<std::mutex> lock(*mapping);
  handle.sync(XCL_BO_SYNC_BO_FROM_DEVICE, bytes.size(), offset);
  handle.read(bytes.data(), bytes.size(), offset);
}

std::unique_ptr<Buffer> Buffer::tail(size_t offset) const {
  check_range(handle, offset, 0);
  return boxed<Buffer>(offset == 0 ? handle : xrt::bo(handle, handle.size() - offset, offset), mapping);
}

uint64_t Buffer::address() const { return handle.address(); }

void Run::set_buffer(int32_t argument, const Buffer& buffer) {
  handle.set_arg(argument, buffer.handle);
}

void Run::set_value(int32_t argument, rust::Slice<const uint8_t> bytes) {
  handle.set_arg(argument, static_cast<const void*>(bytes.data()), bytes.size());
}

void Run::start() { handle.start(); }

uint32_t Run::wait(uint32_t milliseconds) const {
  try {
    return handle.wait(std::chrono::milliseconds(milliseconds));
  } catch (const std::exception&) {
    // The NPU's plug-in takes an expired wait for a finished one, and XRT then throws.
    const ert_cmd_state state = handle.state();
    if (milliseconds == 0) throw;
    return state < ERT_CMD_STATE_COMPLETED ? ERT_CMD_STATE_TIMEOUT : state;
  }
}

void Run::abort() { handle.abort(); }

uint32_t Ip::read_register(uint32_t offset) const { return handle.read_register(offset); }

void Ip::write_register(uint32_t offset, uint32_t value) const {
  handle.write_register(offset, value);
}

}  // namespace xpu
