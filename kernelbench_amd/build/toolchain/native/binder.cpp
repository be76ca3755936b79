// The half of the lean binder that needs pybind11, compiled once.
#include "binder.h"

#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

namespace kernelbench {

template <class T>
T from_python(PyObject* object) {
  py::detail::make_caster<T> caster;
  if (!caster.load(object, /*convert=*/true)) {
    throw py::type_error("incompatible function arguments: cannot pass a " +
                         std::string(Py_TYPE(object)->tp_name) + " as " + py::type_id<T>());
  }
  return py::detail::cast_op<T>(std::move(caster));
}

template <class T>
PyObject* to_python(const T& value) {
  return py::cast(value).release().ptr();
}

#define KB_INSTANTIATE(...)                                 \
  template __VA_ARGS__ from_python<__VA_ARGS__>(PyObject*); \
  template PyObject* to_python<__VA_ARGS__>(const __VA_ARGS__&);
KB_FOR_EACH_BOUND_TYPE(KB_INSTANTIATE)

namespace {

std::vector<PyObject*> bind_arguments(const char* name, const Function& function,
                                      const py::args& positional, const py::kwargs& keywords) {
  std::vector<PyObject*> arguments;
  for (py::handle argument : positional) arguments.push_back(argument.ptr());
  size_t keywords_used = 0;
  while (arguments.size() < function.parameters.size()) {
    const Parameter& parameter = function.parameters[arguments.size()];
    PyObject* keyword = PyDict_GetItemString(keywords.ptr(), parameter.name);
    if (!keyword && !parameter.default_value) break;
    keywords_used += keyword != nullptr;
    arguments.push_back(keyword ? keyword : parameter.default_value);
  }
  if (arguments.size() != function.arity || keywords_used != keywords.size()) {
    throw py::type_error(std::string(name) + "(): incompatible function arguments: it takes " +
                         std::to_string(function.arity) + " and was given " +
                         std::to_string(positional.size()) + " by position and " +
                         std::to_string(keywords.size()) + " by name");
  }
  return arguments;
}

}  // namespace

void define(PyObject* module, const char* name, const Function& function) {
  auto call = [function, label = std::string(name)](py::args positional, py::kwargs keywords) {
    auto arguments = bind_arguments(label.c_str(), function, positional, keywords);
    HANDLE_TH_ERRORS
    return py::reinterpret_steal<py::object>(function.invoke(function.pointer, arguments.data()));
    END_HANDLE_TH_ERRORS_PYBIND
  };
  py::reinterpret_borrow<py::module_>(module).def(name, call);
}

PyObject* create_module(const char* name, void (*fill)(PyObject*)) {
  HANDLE_TH_ERRORS
  // Python keeps the definition for as long as it runs.
  auto* definition = new PyModuleDef{PyModuleDef_HEAD_INIT, name, nullptr, -1};
  PyObject* module = PyModule_Create(definition);
  if (module) fill(module);
  return module;
  END_HANDLE_TH_ERRORS
}

}  // namespace kernelbench
