// A kernel's printf. The compiler has it append records to a buffer, which is printed here when
// the launch ends, as AMD's runtime does. The layout is that of clang's -mprintf-kind=buffered.
#include <cstdio>
#include <cstring>
#include <map>
#include <string_view>

#include "sanitizer.h"

namespace kernelbench {
namespace {

// With no room left, printf prints nothing and costs little, as is wanted of a million threads.
constexpr uint32_t kCapacityBytes = 8192;
constexpr uint32_t kHasHashedFormat = 2;
constexpr size_t kWordBytes = 8;

struct Buffer {
  uint32_t used_bytes;
  uint32_t capacity_bytes;
  char records[kCapacityBytes];
} buffer;

std::map<uint64_t, std::string> formats;

// The kernel can write anything here, so no read may leave the record.
class Record {
 public:
  explicit Record(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T number() {
    T value{};
    std::memcpy(&value, rest_.data(), std::min(sizeof value, rest_.size()));
    skip(kWordBytes);
    return value;
  }

  std::string text() {
    std::string found(rest_.substr(0, rest_.find('\0')));
    skip((found.size() / kWordBytes + 1) * kWordBytes);
    return found;
  }

 private:
  void skip(size_t bytes) { rest_.remove_prefix(std::min(bytes, rest_.size())); }

  std::string_view rest_;
};

template <class T>
void append(std::string& line, const std::string& specifier, T value) {
  char text[kCapacityBytes];
  if (std::snprintf(text, sizeof text, specifier.c_str(), value) >= 0) line += text;
}

// `specifier` has the flags, the width and the precision. Every number takes one word.
void convert(std::string& line, const std::string& specifier, std::string_view length, char kind,
             Record& record) {
  const bool is_long = length.find_first_of("ljzt") != length.npos;
  if (std::strchr("diuoxX", kind) && is_long) {
    append(line, specifier + "ll" + kind, record.number<long long>());
  } else if (std::strchr("diuoxXc", kind)) {
    const char* narrow = kind == 'c' ? "" : length == "h" ? "h" : length == "hh" ? "hh" : "";
    append(line, specifier + narrow + kind, record.number<int>());
  } else if (std::strchr("fFeEgGaA", kind)) {
    append(line, specifier + kind, record.number<double>());
  } else if (kind == 's') {
    append(line, specifier + kind, record.text().c_str());
  } else if (kind == 'p') {
    append(line, "%p", record.number<void*>());
  } else {
    line += kind;
  }
}

std::string formatted(const std::string& format, Record& record) {
  std::string line;
  for (size_t at = 0; at < format.size(); ++at) {
    if (format[at] != '%') {
      line += format[at];
      continue;
    }
    const size_t length_at = format.find_first_not_of("-+ #.*0123456789", at + 1);
    const size_t kind_at = format.find_first_not_of("hljztL", length_at);
    if (kind_at == format.npos) break;
    std::string specifier;
    for (char part : format.substr(at, length_at - at)) {
      specifier += part == '*' ? std::to_string(record.number<int>()) : std::string(1, part);
    }
    convert(line, specifier, format.substr(length_at, kind_at - length_at), format[kind_at],
            record);
    at = kind_at;
  }
  return line;
}

}  // namespace

KB_EXPORT void kb_register_format(uint64_t hash, const char* format) { formats[hash] = format; }

void* empty_printf_buffer() {
  // Nobody reads what a replay prints.
  const bool is_read = !kb_conditions.is_replay && !is_sampled();
  buffer.used_bytes = 0;
  buffer.capacity_bytes = is_read ? kCapacityBytes : 0;
  kb_track(&buffer, is_read ? sizeof buffer : offsetof(Buffer, records));
  return &buffer;
}

void flush_printf_buffer() {
  std::string_view rest(buffer.records, std::min(buffer.used_bytes, kCapacityBytes));
  uint32_t control;
  while (rest.size() > sizeof control) {
    std::memcpy(&control, rest.data(), sizeof control);
    const size_t bytes = control >> 2;
    if (bytes <= sizeof control || bytes > rest.size()) break;
    Record record(rest.substr(sizeof control, bytes - sizeof control));
    const std::string format =
        control & kHasHashedFormat ? formats[record.number<uint64_t>()] : record.text();
    std::fputs(formatted(format, record).c_str(), stdout);
    rest.remove_prefix(bytes);
    // Records differ little in size, so this says that the next would not have fitted.
    if (rest.empty() && buffer.used_bytes + bytes + kWordBytes > kCapacityBytes) {
      std::puts("[the launch's printf buffer is full, so print from fewer threads to see more]");
    }
  }
}

}  // namespace kernelbench
