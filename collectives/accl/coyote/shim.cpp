// C functions over Coyote's C++ library, which src/coyote/shim.rs loads at run time.
// Build it against the Coyote that the card runs (ACCL pins ef4853f). It needs Boost's headers:
//
//   c++ -std=c++17 -O2 -mavx -shared -fPIC -I COYOTE/sw/include shim.cpp COYOTE/sw/src/*.cpp
//       -pthread -lrt -o libxpu_coyote.so
//
// Add -DXPU_COYOTE_DMABUF for a Coyote that can map GPU memory.

#include <arpa/inet.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "cProcess.hpp"
#include "ibvQpConn.hpp"

namespace {

struct Shell {
  std::unique_ptr<fpga::cProcess> engine;
  // Each is handed to its queue pair, which then owns it.
  std::vector<std::unique_ptr<fpga::cProcess>> processes;
  std::vector<std::unique_ptr<fpga::ibvQpConn>> queue_pairs;
  // The bytes at each address.
  std::map<uint64_t, size_t> allocations;
};

struct __attribute__((packed)) QueuePair {
  uint32_t number;
  unsigned char description[124];
};
static_assert(sizeof(fpga::ibvQ) <= sizeof(QueuePair::description));

thread_local std::string last_error;

template <typename Work>
int attempt(Work work) {
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    last_error = error.what();
    return 1;
  }
}

void require(bool condition, const char* otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

void* pointer(uint64_t address) { return reinterpret_cast<void*>(address); }

}  // namespace

extern "C" {

int xpu_coyote_error(char* text, size_t room) { return last_error.copy(text, room); }

int xpu_coyote_open(uint32_t queue_pairs, Shell** opened) {
  return attempt([&] {
    auto shell = std::make_unique<Shell>();
    for (uint32_t made = 0; made <= queue_pairs; made++) {
      auto process = std::make_unique<fpga::cProcess>(0, getpid());
      // With RDMA, the engine answers only to the handle with id 0.
      if (queue_pairs == 0 || process->getCpid() == 0) {
        shell->engine = std::move(process);
      } else {
        shell->processes.push_back(std::move(process));
      }
    }
    require(shell->engine != nullptr, "another program holds the shell's process 0");
    *opened = shell.release();
  });
}

int xpu_coyote_close(Shell* shell) {
  return attempt([&] { delete shell; });
}

int xpu_coyote_read(Shell* shell, uint32_t index, uint32_t* value) {
  return attempt([&] { *value = shell->engine->getCSR(index); });
}

int xpu_coyote_write(Shell* shell, uint32_t index, uint32_t value) {
  return attempt([&] { shell->engine->setCSR(value, index); });
}

// Not getMem and freeMem: the first does not notice a failed mmap, and the second remembers the
// address, so closing would unmap whatever had come to lie there.
int xpu_coyote_allocate(Shell* shell, uint32_t pages, uint64_t* address) {
  return attempt([&] {
    const size_t bytes = size_t{pages} * fpga::hugePageSize;
    require(bytes <= UINT32_MAX, "Coyote maps less than 4 GiB at a time");
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
    require(start != MAP_FAILED, "no huge pages are left; raise vm.nr_hugepages");
    try {
      shell->engine->userMap(start, bytes);
    } catch (...) {
      munmap(start, bytes);
      throw;
    }
    *address = reinterpret_cast<uint64_t>(start);
    shell->allocations[*address] = bytes;
  });
}

int xpu_coyote_free(Shell* shell, uint64_t address) {
  return attempt([&] {
    const auto allocation = shell->allocations.extract(address);
    require(!allocation.empty(), "that address is not a Coyote buffer");
    shell->engine->userUnmap(pointer(address));
    munmap(pointer(address), allocation.mapped());
  });
}

int xpu_coyote_migrate(Shell* shell, uint64_t address, uint32_t bytes, bool to_card) {
  const fpga::CoyoteOper operation = to_card ? fpga::CoyoteOper::OFFLOAD : fpga::CoyoteOper::SYNC;
  return attempt([&] { shell->engine->invoke({operation, pointer(address), bytes, true, true, 0, false}); });
}

#ifdef XPU_COYOTE_DMABUF
int xpu_coyote_attach(Shell* shell, int descriptor, uint64_t address, uint64_t offset) {
  return attempt([&] {
    require(offset <= UINT32_MAX, "Coyote attaches a DMA-BUF only from an offset below 4 GiB");
    shell->engine->attachDMABuf(descriptor, pointer(address), offset);
  });
}

int xpu_coyote_detach(Shell* shell, int descriptor) {
  return attempt([&] { shell->engine->detachDMABuf(descriptor); });
}
#else
int xpu_coyote_detach(Shell*, int) {
  return attempt([] { require(false, "the shim was built without -DXPU_COYOTE_DMABUF"); });
}

int xpu_coyote_attach(Shell* shell, int descriptor, uint64_t, uint64_t) {
  return xpu_coyote_detach(shell, descriptor);
}
#endif

int xpu_coyote_resolve(Shell* shell, uint32_t ip) {
  return attempt([&] { shell->engine->doArpLookup(ip); });
}

int xpu_coyote_listen(Shell* shell, uint16_t port) {
  return attempt([&] { require(shell->engine->tcpOpenPort(port), "the port cannot be opened"); });
}

int xpu_coyote_connect(Shell* shell, uint32_t ip, uint16_t port, uint32_t* session) {
  return attempt([&] { require(shell->engine->tcpOpenCon(ip, port, session), "the peer does not answer"); });
}

int xpu_coyote_create_queue_pair(Shell* shell, uint32_t ip, QueuePair* local) {
  return attempt([&] {
    const size_t index = shell->queue_pairs.size();
    require(index < shell->processes.size() && shell->processes[index], "the shell was opened with too few queue pairs");
    const std::string address = inet_ntoa(in_addr{htonl(ip)});
    shell->queue_pairs.push_back(std::make_unique<fpga::ibvQpConn>(shell->processes[index].release(), address, 1));
    const fpga::ibvQ& description = shell->queue_pairs.back()->getQpairStruct()->local;
    local->number = description.qpn;
    std::memcpy(local->description, &description, sizeof description);
  });
}

int xpu_coyote_connect_queue_pair(Shell* shell, size_t index, const QueuePair* remote, uint16_t port) {
  return attempt([&] {
    fpga::ibvQpConn& connection = *shell->queue_pairs.at(index);
    auto& ends = *connection.getQpairStruct();
    std::memcpy(static_cast<void*>(&ends.remote), remote->description, sizeof ends.remote);
    // ACCL also calls setConnection, whose number Coyote takes for a socket and later closes.
    connection.writeContext(port);
    connection.doArpLookup();
  });
}

}  // extern "C"
