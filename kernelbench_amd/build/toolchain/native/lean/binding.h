// The pybind11 names that binder.h stands behind.
#pragma once

#include "../binder.h"

namespace kernelbench {

template <class Result, class... Arguments>
struct Invoker {
  static_assert((IsBound<std::decay_t<Arguments>>::value && ...), "needs the full pybind11");
  static_assert(std::is_void_v<Result> || IsBound<std::decay_t<Result>>::value,
                "needs the full pybind11");

  template <class T>
  struct Converted {
    std::decay_t<T> value;
    T get() { return static_cast<T>(value); }
  };

  template <size_t... I>
  static PyObject* call(void (*pointer)(), PyObject* const* arguments, std::index_sequence<I...>) {
    auto function = reinterpret_cast<Result (*)(Arguments...)>(pointer);
    if constexpr (std::is_void_v<Result>) {
      function(Converted<Arguments>{from_python<std::decay_t<Arguments>>(arguments[I])}.get()...);
      Py_RETURN_NONE;
    } else {
      return to_python<std::decay_t<Result>>(function(
          Converted<Arguments>{from_python<std::decay_t<Arguments>>(arguments[I])}.get()...));
    }
  }

  static PyObject* invoke(void (*pointer)(), PyObject* const* arguments) {
    return call(pointer, arguments, std::index_sequence_for<Arguments...>{});
  }
};

template <class Result, class... Arguments>
Function describe(Result (*pointer)(Arguments...)) {
  return {reinterpret_cast<void (*)()>(pointer),
          &Invoker<Result, Arguments...>::invoke,
          sizeof...(Arguments),
          {}};
}

}  // namespace kernelbench

namespace pybind11 {
// The inline namespace keeps these apart from the real classes, which torch has loaded.
inline namespace lean {

struct arg : kernelbench::Parameter {
  explicit arg(const char* name) : Parameter{name, nullptr} {}

  template <class T>
  arg& operator=(const T& value) {
    static_assert(kernelbench::IsBound<T>::value, "needs the full pybind11");
    default_value = kernelbench::to_python<T>(value);
    return *this;
  }
};

class module_ {
 public:
  explicit module_(PyObject* module) : module_object_(module) {}

  template <class Callable, class... Extras>
  module_& def(const char* name, Callable callable, const Extras&... extras) {
    kernelbench::Function function = kernelbench::describe(+callable);
    (add(function, extras), ...);
    kernelbench::define(module_object_, name, function);
    return *this;
  }

  const char*& doc() { return doc_; }

 private:
  static void add(kernelbench::Function&, const char* /*docstring*/) {}
  static void add(kernelbench::Function& function, const arg& parameter) {
    function.parameters.push_back(parameter);
  }

  PyObject* module_object_;
  const char* doc_ = nullptr;
};

using module = module_;

}  // namespace lean
}  // namespace pybind11

namespace py = pybind11;

namespace torch {
// binder.cpp translates exceptions for every function.
template <class Callable>
auto wrap_pybind_function(Callable callable) {
  return +callable;
}
}  // namespace torch

// The second macro sees `name` expanded, as TORCH_EXTENSION_NAME must be.
#define PYBIND11_MODULE(name, variable) KB_DEFINE_MODULE(name, variable)
#define KB_DEFINE_MODULE(name, variable)                                        \
  static void kb_fill_module(pybind11::module_&);                               \
  extern "C" __attribute__((visibility("default"))) PyObject* PyInit_##name() { \
    return kernelbench::create_module(#name, [](PyObject* object) {             \
      pybind11::module_ wrapper(object);                                        \
      kb_fill_module(wrapper);                                                  \
    });                                                                         \
  }                                                                             \
  static void kb_fill_module(pybind11::module_& variable)
