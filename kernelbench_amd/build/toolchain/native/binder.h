// As much of pybind11's interface as nearly every submission uses, at a fraction of its compile
// time. Conversions are done by pybind11 itself, in the prebuilt binder.cpp. Whatever is missing
// here fails to compile, and the build falls back to the real headers.
#pragma once

#include <Python.h>

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#define KB_FOR_EACH_BOUND_TYPE(X)       \
  X(at::Tensor)                         \
  X(std::optional<at::Tensor>)          \
  X(std::vector<at::Tensor>)            \
  X(std::tuple<at::Tensor, at::Tensor>) \
  X(bool)                               \
  X(int)                                \
  X(unsigned)                           \
  X(long)                               \
  X(unsigned long)                      \
  X(long long)                          \
  X(float)                              \
  X(double)                             \
  X(std::string)                        \
  X(std::vector<int>)                   \
  X(std::vector<long>)

#pragma GCC visibility push(default)
namespace kernelbench {

template <class T>
struct IsBound : std::false_type {};

#define KB_MARK_AS_BOUND(...) \
  template <>                 \
  struct IsBound<__VA_ARGS__> : std::true_type {};
KB_FOR_EACH_BOUND_TYPE(KB_MARK_AS_BOUND)
#undef KB_MARK_AS_BOUND

template <class T>
T from_python(PyObject* object);
template <class T>
PyObject* to_python(const T& value);

struct Parameter {
  const char* name;
  PyObject* default_value;
};

struct Function {
  void (*pointer)();
  PyObject* (*invoke)(void (*pointer)(), PyObject* const* arguments);
  size_t arity;
  std::vector<Parameter> parameters;
};

void define(PyObject* module, const char* name, const Function& function);
PyObject* create_module(const char* name, void (*fill)(PyObject*));

}  // namespace kernelbench
#pragma GCC visibility pop
