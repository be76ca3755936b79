// Hands a fat binary and its kernels to CUDA's runtime, by the calls that nvcc would have written.
//
// KB_FAT_BINARY is the file's path. The source that includes this has a KB_KERNEL for each kernel,
// and then KB_END_OF_KERNELS. A header of the toolkit's would take longer than all the rest.
#pragma once

extern "C" {
void** __cudaRegisterFatBinary(const void* wrapper);
void __cudaRegisterFatBinaryEnd(void** module);
void __cudaUnregisterFatBinary(void** module);
void __cudaRegisterFunction(void** module, const char* address, const char* function,
                            const char* name, int thread_limit, void*, void*, void*, void*, int*);
int atexit(void (*)()) noexcept;
[[gnu::visibility("hidden")]] extern const char kb_fat_binary[];
}

asm(".pushsection .nv_fatbin, \"a\"\n"
    ".balign 8\n"
    "kb_fat_binary: .incbin \"" KB_FAT_BINARY
    "\"\n"
    ".popsection");

namespace {

// As __fatBinC_Wrapper_t in the toolkit's fatbinary_section.h.
[[gnu::section(".nvFatBinSegment")]] constexpr struct {
  int magic = 0x466243b1;
  int version = 1;
  const void* data = kb_fat_binary;
  const void* prelinked = nullptr;
} kWrapper;

void** const kModule = __cudaRegisterFatBinary(&kWrapper);

char register_kernel(const char* address, const char* name) {
  __cudaRegisterFunction(kModule, address, name, name, -1, nullptr, nullptr, nullptr, nullptr,
                         nullptr);
  return 0;
}

int end_registration() {
  __cudaRegisterFatBinaryEnd(kModule);
  return atexit([] { __cudaUnregisterFatBinary(kModule); });
}

}  // namespace

// The runtime knows a kernel by an address on the host, and never reads what is there.
#define KB_KERNEL(index, symbol, name) \
  char kb_kernel_##index asm(symbol) = register_kernel(&kb_kernel_##index, name);

#define KB_END_OF_KERNELS static const int kb_end = end_registration();
