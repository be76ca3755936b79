// What the probes share. A probe is one workgroup of 64 threads that records what each lane gets
// from each operation. probes.py reads the records.
//
// Their code avoids the word "half", for which torch's headers would be precompiled a second time.
#pragma once

#include <hip/hip_runtime.h>
#include <torch/extension.h>

constexpr int kLanes = 64;

// A row has a number for each lane. A record is a row that spells its name, a row that counts its
// registers, and a row for each register. Nothing here branches by lane, since a compiler may move
// an operation into a branch that holds its only use.
class Records {
 public:
  __device__ explicit Records(int* rows) : next_(rows + threadIdx.x) {}

  template <int kBytes>
  __device__ void begin(const char (&name)[kBytes], int registers) {
    static_assert(kBytes <= kLanes, "A name has to fit in a row.");
    put(name[threadIdx.x < kBytes ? threadIdx.x : kBytes - 1]);
    put(registers);
  }

  __device__ void put(int value) {
    *next_ = value;
    next_ += kLanes;
  }

  template <int kBytes, class... Values>
  __device__ void add(const char (&name)[kBytes], Values... values) {
    begin(name, sizeof...(values));
    (put(int(values)), ...);
  }

  // For the operations whose names start so, where the compiler has no builtin for them.
  template <int kBytes>
  __device__ void lack(const char (&prefix)[kBytes]) {
    begin(prefix, 0);
  }

  __device__ void end() { put(0); }

 private:
  int* next_;
};

__device__ inline int low(unsigned long long value) { return int(value); }
__device__ inline int high(unsigned long long value) { return int(value >> 32); }

// `x` has rows of integers from -4 to 4, and `room` has the shape of the output.
#define BIND_PROBE(kernel)                                          \
  torch::Tensor run(torch::Tensor x, torch::Tensor room) {          \
    auto rows = torch::empty_like(room);                            \
    kernel<<<1, kLanes>>>(x.data_ptr<int>(), rows.data_ptr<int>()); \
    return rows;                                                    \
  }                                                                 \
  PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
