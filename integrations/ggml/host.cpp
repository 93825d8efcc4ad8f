#include "host.h"

#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

namespace innertile::ggml {
namespace {

Host host;

// The library that holds an address, with those that it links, even if it was loaded RTLD_LOCAL.
class Library {
 public:
  explicit Library(const void* address) {
    Dl_info info;
    if (dladdr(address, &info) != 0) handle_ = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }

  void* FindOwn(const char* name) const {
    return handle_ == nullptr ? nullptr : dlsym(handle_, name);
  }

  template <typename Function>
  Function* Find(const char* name) const {
    void* symbol = FindOwn(name);
    if (symbol == nullptr) symbol = dlsym(RTLD_DEFAULT, name);
    if (symbol == nullptr) throw std::runtime_error(std::string("this ggml exports no ") + name);
    return reinterpret_cast<Function*>(symbol);
  }

  template <typename Function>
  void Bind(Function*& function, const char* name) const {
    function = Find<Function>(name);
  }

 private:
  void* handle_ = nullptr;  // never closed: the functions are in use until the process ends
};

Version ParseVersion(std::string_view text) {
  Version version = {};
  const char* next = text.begin();
  for (int& part : version) {
    next = std::from_chars(next, text.end(), part).ptr;
    if (next == text.end() || *next != '.') break;
    ++next;
  }
  return version;
}

std::string Text(const Version& version) {
  using std::to_string;
  return to_string(version[0]) + "." + to_string(version[1]) + "." + to_string(version[2]);
}

bool IsForced() {
  const char* value = std::getenv("INNERTILE_GGML_FORCE");
  constexpr std::array<std::string_view, 5> kOff = {"", "0", "false", "no", "off"};
  return value != nullptr && std::ranges::count(kOff, value) == 0;
}

const Release& ChooseRelease(const std::string& text) {
  const Version version = ParseVersion(text);
  const Release* nearest = kReleases.data();
  std::string tested;
  for (const Release& release : kReleases) {
    if (release.first <= version && version <= release.last) return release;
    if (release.first <= version) nearest = &release;
    tested += (tested.empty() ? "" : ", ") + Text(release.first);
    if (release.last != release.first) tested += " to " + Text(release.last);
  }
  const std::string untested =
      "ggml " + text + " is not among the tested releases (" + tested + ")";
  if (!IsForced()) throw std::runtime_error(untested + "; INNERTILE_GGML_FORCE=1 tries anyway");
  Log(LogLevel::kWarning, untested + "; treating it as " + Text(nearest->last));
  return *nearest;
}

// Releases renumber the operations.
void FindOps(const Library& ggml) {
  const auto name_of = ggml.Find<const char*(int)>("ggml_op_name");
  const auto find = [&](const std::string& name) {
    // ggml does not check the number. Every release has more operations than this.
    constexpr int kFewestOps = 80;
    for (int op = 0; op < kFewestOps; ++op) {
      if (name == name_of(op)) return op;
    }
    throw std::runtime_error("this ggml has no operation " + name);
  };
  host.mul_mat = find("MUL_MAT");
  host.mul_mat_id = find("MUL_MAT_ID");
  host.view_ops = {find("NONE"), find("RESHAPE"), find("VIEW"), find("PERMUTE"), find("TRANSPOSE")};
}

// Of several builds of the CPU backend, ggml has loaded one. Its device leads to it.
void FindCpuBackend(const Library& ggml) {
  host.cpu = ggml.Find<Device*(int)>("ggml_backend_dev_by_type")(kCpuDevice);
  if (host.cpu == nullptr) throw std::runtime_error("ggml's CPU backend must be loaded first");
  Registry* registry = ggml.Find<Registry*(Device*)>("ggml_backend_dev_backend_reg")(host.cpu);
  void* offered = ggml.Find<void*(Registry*, const char*)>("ggml_backend_reg_get_proc_address")(
      registry, "ggml_backend_dev_get_extra_bufts");
  if (offered == nullptr) throw std::runtime_error("this ggml has no extra buffer types");
  host.offered_buffer_types = reinterpret_cast<BufferType** (*)(Device*)>(offered);
  const Library cpu(offered);
  cpu.Bind(host.barrier, "ggml_barrier");
  cpu.Bind(host.buffer_types, kBufferTypesSymbol);
}

}  // namespace

void ConnectToHost(const void* caller) {
  const Library ggml(caller);
  ggml.Bind(host.log, "ggml_log_internal");
  // Ollama's gives null.
  const char* version = ggml.Find<const char*()>("ggml_version")();
  host.release = &ChooseRelease(version == nullptr ? "of no version" : version);
  ggml.Bind(host.abort, "ggml_abort");
  ggml.Bind(host.type_name, "ggml_type_name");
  ggml.Bind(host.tensor_bytes, "ggml_nbytes");
  ggml.Bind(host.buffer_init, "ggml_backend_buffer_init");
  ggml.Bind(host.buffer_allocate, "ggml_backend_buft_alloc_buffer");
  ggml.Bind(host.buffer_free, "ggml_backend_buffer_free");
  ggml.Bind(host.buffer_type, "ggml_backend_buffer_get_type");
  ggml.Bind(host.buffer_bytes, "ggml_backend_buffer_get_size");
  ggml.Bind(host.buffer_usage, "ggml_backend_buffer_get_usage");
  ggml.Bind(host.buffer_type_name, "ggml_backend_buft_name");
  FindOps(ggml);
  FindCpuBackend(ggml);
}

const Host& TheHost() { return host; }

void* FindOverridden(const char* name, const void* caller) {
  if (void* next = dlsym(RTLD_NEXT, name)) return next;
  // A language binding may have loaded llama.cpp RTLD_LOCAL.
  if (void* linked = Library(caller).FindOwn(name)) {
    Dl_info theirs;
    Dl_info ours;
    const bool known = dladdr(linked, &theirs) != 0 && dladdr(&host, &ours) != 0;
    if (known && theirs.dli_fbase != ours.dli_fbase) return linked;
  }
  return nullptr;
}

void Log(LogLevel level, const std::string& text) {
  if (host.log == nullptr) {
    std::fprintf(stderr, "innertile: %s\n", text.c_str());
  } else {
    host.log(level, "innertile: %s\n", text.c_str());
  }
}

void Abort(const std::string& text) {
  host.abort("libggml-innertile", 0, "innertile: %s", text.c_str());
  std::abort();
}

innertile_type TypeOf(const Tensor& tensor) {
  // The GGUF format fixes these numbers.
  constexpr int kF32 = 0;
  constexpr int kF16 = 1;
  constexpr int kBf16 = 30;
  constexpr int kFirstBlockFormat = 256;
  if (tensor.type == kF32) return INNERTILE_F32;
  if (tensor.type == kF16) return INNERTILE_F16;
  if (tensor.type == kBf16) return INNERTILE_BF16;
  const innertile_type format = kFirstBlockFormat + tensor.type;
  return innertile_type_name(format) == nullptr ? 0 : format;
}

}  // namespace innertile::ggml
