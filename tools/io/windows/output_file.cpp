#include "io/output_file.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>
#include <vector>

#include "io/windows/files.h"

namespace innertile::io {
namespace {

[[nodiscard]] int LastError() { return static_cast<int>(GetLastError()); }

// The result is empty where the file system cannot tell.
std::wstring PathBehindLinks(HANDLE file) {
  std::wstring path(GetFinalPathNameByHandleW(file, nullptr, 0, 0), L'\0');
  const DWORD length = GetFinalPathNameByHandleW(file, path.data(), path.size(), 0);
  path.resize(length < path.size() ? length : 0);
  return path;
}

// The result is empty if there is no such file, or if its file system keeps no permissions.
std::vector<std::byte> PermissionsOf(const wchar_t* path) {
  DWORD bytes = 0;
  GetFileSecurityW(path, DACL_SECURITY_INFORMATION, nullptr, 0, &bytes);
  std::vector<std::byte> permissions(bytes);
  if (GetFileSecurityW(path, DACL_SECURITY_INFORMATION, permissions.data(), bytes, &bytes) == 0) {
    permissions.clear();
  }
  return permissions;
}

// Unlike FILE_FLAG_DELETE_ON_CLOSE, this can be taken back.
bool DeleteOnClose(int descriptor, bool deletes) {
  FILE_DISPOSITION_INFO info = {deletes};
  return SetFileInformationByHandle(HandleOf(descriptor), FileDispositionInfo, &info,
                                    sizeof info) != 0;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) throw std::runtime_error("the output's path is empty");
  if (path_ == "-") {
    descriptor_ = _dup(_fileno(stdout));
    if (descriptor_ < 0) Fail(ERROR_INVALID_HANDLE);
    return;
  }
  std::wstring target = LongPath(path_);
  descriptor_ = Open(target.c_str(), GENERIC_WRITE, OPEN_EXISTING);
  if (descriptor_ >= 0) {
    if (GetFileType(HandleOf(descriptor_)) != FILE_TYPE_DISK) return;
    if (std::wstring real = PathBehindLinks(HandleOf(descriptor_)); !real.empty()) {
      target = std::move(real);
    }
    _close(std::exchange(descriptor_, -1));
  } else if (GetLastError() != ERROR_FILE_NOT_FOUND) {
    Fail(LastError());
  }
  target_ = target;
  OpenReplacement();
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) _close(descriptor_);
  if (!temporary_.empty()) DeleteFileW(temporary_.c_str());
}

void OutputFile::OpenReplacement() {
  std::vector<std::byte> permissions = PermissionsOf(target_.c_str());
  SECURITY_ATTRIBUTES security = {sizeof security,
                                  permissions.empty() ? nullptr : permissions.data(), FALSE};
  NameTemporary([&](const wchar_t* name) {
    descriptor_ = Open(name, GENERIC_WRITE | DELETE, CREATE_NEW, &security);
    return descriptor_ >= 0;
  });
  if (!DeleteOnClose(descriptor_, true)) {
    const int error = LastError();
    _close(descriptor_);
    DeleteFileW(temporary_.c_str());
    Fail(error);
  }
}

void OutputFile::NameTemporary(const std::function<bool(const wchar_t*)>& create) {
  const std::wstring& target = target_.native();
  const std::wstring folder = target.substr(0, target.find_last_of(L"/\\") + 1);
  for (int attempt = 0;; ++attempt) {
    const std::wstring name =
        folder + os::ToUtf16(fmt::format(".innertile-{}-{}.tmp", GetCurrentProcessId(), attempt));
    if (create(name.c_str())) {
      temporary_ = name;
      return;
    }
    if (GetLastError() != ERROR_FILE_EXISTS) Fail(LastError());
  }
}

// The C library would count NUL as a terminal.
bool OutputFile::IsTerminal() const {
  DWORD mode = 0;
  return GetConsoleMode(HandleOf(descriptor_), &mode) != 0;
}

void OutputFile::Write(std::string_view bytes) {
  if (!os::Write(HandleOf(descriptor_), bytes)) Fail(LastError());
}

void OutputFile::Commit() {
  const bool direct = target_.empty();
  // Otherwise a power cut could keep the rename and lose both files' contents.
  if (!direct && GetFileAttributesW(target_.c_str()) != INVALID_FILE_ATTRIBUTES &&
      FlushFileBuffers(HandleOf(descriptor_)) == 0) {
    Fail(LastError());
  }
  if (!direct && !DeleteOnClose(descriptor_, false)) Fail(LastError());
  if (_close(std::exchange(descriptor_, -1)) != 0) Fail(LastError());
  if (!direct && MoveFileExW(temporary_.c_str(), target_.c_str(), MOVEFILE_REPLACE_EXISTING) == 0) {
    throw std::runtime_error(fmt::format("cannot replace {}: {}; does a program have it open?",
                                         path_, TextOf(GetLastError())));
  }
  temporary_.clear();
}

void OutputFile::Fail(int error) const {
  throw std::runtime_error(fmt::format("cannot write {}: {}", path_, TextOf(error)));
}

}  // namespace innertile::io
