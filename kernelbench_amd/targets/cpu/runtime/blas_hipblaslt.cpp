// hipBLASLt's descriptors, its heuristic and hipblasLtMatmul.
#include "blas.h"
#if KB_HAS_BLAS
#include <array>
#include <map>

#include <hipblaslt/hipblaslt.h>

using namespace kernelbench;

namespace {

constexpr hipblasStatus_t kSuccess = HIPBLAS_STATUS_SUCCESS;
constexpr hipblasStatus_t kInvalid = HIPBLAS_STATUS_INVALID_VALUE;
constexpr hipblasStatus_t kNotInitialized = HIPBLAS_STATUS_NOT_INITIALIZED;

// Every kind of descriptor is a set of attributes, each of a fixed size.
struct Descriptor {
  struct Attribute {
    size_t bytes;
    int64_t value = 0;
  };
  std::map<int, Attribute> attributes;
  hipblasComputeType_t compute_type;

  int64_t operator[](int name) const { return attributes.at(name).value; }
  const void* address(int name) const { return reinterpret_cast<const void*>((*this)[name]); }
  hipDataType type() const { return hipDataType((*this)[HIPBLASLT_MATRIX_LAYOUT_TYPE]); }
};

Descriptor& opened(void* handle) { return *static_cast<Descriptor*>(handle); }

hipblasStatus_t lacks(const std::string& what) {
  static std::string feature;
  feature = what + " in hipBLASLt";
  (void)unsupported(feature.c_str());
  return HIPBLAS_STATUS_NOT_SUPPORTED;
}

template <class Handle>
hipblasStatus_t create(Handle* handle, const Descriptor& descriptor) {
  if (handle) *handle = reinterpret_cast<Handle>(new Descriptor(descriptor));
  return handle ? kSuccess : kInvalid;
}

hipblasStatus_t destroy(void* handle) {
  if (!handle) return kInvalid;
  delete &opened(handle);
  return kSuccess;
}

hipblasStatus_t check_attribute(void* handle, int name, const void* value, size_t bytes) {
  if (!handle) return kNotInitialized;
  const auto& attributes = opened(handle).attributes;
  if (!attributes.contains(name)) return lacks("the attribute " + std::to_string(name));
  return value && bytes >= attributes.at(name).bytes ? kSuccess : kInvalid;
}

hipblasStatus_t set(void* handle, int name, const void* value, size_t bytes) {
  if (const hipblasStatus_t status = check_attribute(handle, name, value, bytes)) return status;
  Descriptor::Attribute& attribute = opened(handle).attributes[name];
  std::memcpy(&attribute.value, value, attribute.bytes);
  return kSuccess;
}

hipblasStatus_t get(void* handle, int name, void* value, size_t bytes, size_t* written) {
  if (const hipblasStatus_t status = check_attribute(handle, name, value, bytes)) return status;
  const Descriptor::Attribute& attribute = opened(handle).attributes[name];
  std::memcpy(value, &attribute.value, attribute.bytes);
  if (written) *written = attribute.bytes;
  return kSuccess;
}

// Whether a card has a kernel for any other mix depends on how its library was built.
bool are_types_plain(hipDataType a, hipDataType b, hipDataType d, hipblasComputeType_t compute) {
  const auto is_fp8 = [](hipDataType type) { return type == kE4m3 || type == kE5m2; };
  const auto is_16_bit = [](hipDataType type) { return type == HIP_R_16F || type == HIP_R_16BF; };
  if (compute == HIPBLAS_COMPUTE_32I) return a == HIP_R_8I && b == a && d == HIP_R_32I;
  if (compute == HIPBLAS_COMPUTE_64F) return a == HIP_R_64F && b == a && d == a;
  if (compute != HIPBLAS_COMPUTE_32F) return false;
  if (is_fp8(a) && is_fp8(b)) return d == HIP_R_32F || is_16_bit(d);
  return (a == HIP_R_32F || is_16_bit(a)) && b == a && (d == a || d == HIP_R_32F);
}

// Null for one that is not emulated.
const char* activation_of(int64_t epilogue) {
  switch (epilogue & ~(HIPBLASLT_EPILOGUE_BIAS | HIPBLASLT_EPILOGUE_DEFAULT)) {
    case 0:
      return "";
    case HIPBLASLT_EPILOGUE_RELU:
      return "relu";
    case HIPBLASLT_EPILOGUE_GELU:
      return "gelu";
    case HIPBLASLT_EPILOGUE_SWISH_EXT:
      return "silu";
    case HIPBLASLT_EPILOGUE_SIGMOID_EXT:
      return "sigmoid";
    default:
      return nullptr;
  }
}

// The layouts are those of A, B, C and D.
hipblasStatus_t check_problem(void* handle, void* operation, const std::array<void*, 4>& layouts) {
  if (!handle || !operation || std::ranges::count(layouts, nullptr)) return kNotInitialized;
  const Descriptor &how = opened(operation), &d = opened(layouts[3]);
  for (void* layout : layouts) {
    const int64_t count = opened(layout)[HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT];
    if (count != d[HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT] || int32_t(count) < 1 ||
        opened(layout)[HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] < 0) {
      return kInvalid;
    }
    // Some releases ignore the order, and others obey it.
    if (opened(layout)[HIPBLASLT_MATRIX_LAYOUT_ORDER] != HIPBLASLT_ORDER_COL) {
      return lacks("an order other than HIPBLASLT_ORDER_COL");
    }
  }
  if (opened(layouts[2]).type() != d.type() ||
      !are_types_plain(opened(layouts[0]).type(), opened(layouts[1]).type(), d.type(),
                       how.compute_type)) {
    return lacks("this mix of data types and compute type");
  }
  if (how[HIPBLASLT_MATMUL_DESC_POINTER_MODE]) return lacks("an alpha in the device's memory");
  if (how[HIPBLASLT_MATMUL_DESC_A_SCALE_MODE] || how[HIPBLASLT_MATMUL_DESC_B_SCALE_MODE]) {
    return lacks("scales for rows or blocks");
  }
  const int64_t epilogue = how[HIPBLASLT_MATMUL_DESC_EPILOGUE];
  return activation_of(epilogue) ? kSuccess : lacks("the epilogue " + std::to_string(epilogue));
}

Matrices matrices(const void* address, const Descriptor& layout, int64_t rows, int64_t columns,
                  bool is_transposed = false) {
  const Matrices batch{.address = address,
                       .type = name_of(layout.type()),
                       .batch_stride = layout[HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET]};
  return batch.shaped(rows, columns, layout[HIPBLASLT_MATRIX_LAYOUT_LD], is_transposed);
}

}  // namespace

hipblasStatus_t hipblasLtCreate(hipblasLtHandle_t* handle) { return create(handle, {}); }
hipblasStatus_t hipblasLtDestroy(hipblasLtHandle_t handle) { return destroy(handle); }

hipblasStatus_t hipblasLtMatrixLayoutCreate(hipblasLtMatrixLayout_t* layout, hipDataType type,
                                            uint64_t rows, uint64_t columns, int64_t leading) {
  return create(layout, {{{HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {4, 1}},
                          {HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {8}},
                          {HIPBLASLT_MATRIX_LAYOUT_TYPE, {4, type}},
                          {HIPBLASLT_MATRIX_LAYOUT_ORDER, {4, HIPBLASLT_ORDER_COL}},
                          {HIPBLASLT_MATRIX_LAYOUT_ROWS, {8, int64_t(rows)}},
                          {HIPBLASLT_MATRIX_LAYOUT_COLS, {8, int64_t(columns)}},
                          {HIPBLASLT_MATRIX_LAYOUT_LD, {8, leading}}}});
}

hipblasStatus_t hipblasLtMatmulDescCreate(hipblasLtMatmulDesc_t* operation,
                                          hipblasComputeType_t compute_type, hipDataType) {
  return create(operation,
                {{{HIPBLASLT_MATMUL_DESC_TRANSA, {4, HIPBLAS_OP_N}},
                  {HIPBLASLT_MATMUL_DESC_TRANSB, {4, HIPBLAS_OP_N}},
                  {HIPBLASLT_MATMUL_DESC_EPILOGUE, {4, HIPBLASLT_EPILOGUE_DEFAULT}},
                  {HIPBLASLT_MATMUL_DESC_BIAS_POINTER, {8}},
                  {HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, {4, HIPBLASLT_DATATYPE_INVALID}},
                  {HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, {8}},
                  {HIPBLASLT_MATMUL_DESC_B_SCALE_POINTER, {8}},
                  {HIPBLASLT_MATMUL_DESC_A_SCALE_MODE, {4}},
                  {HIPBLASLT_MATMUL_DESC_B_SCALE_MODE, {4}},
                  {HIPBLASLT_MATMUL_DESC_POINTER_MODE, {4}}},
                 compute_type});
}

hipblasStatus_t hipblasLtMatmulPreferenceCreate(hipblasLtMatmulPreference_t* preference) {
  return create(preference, {{{HIPBLASLT_MATMUL_PREF_SEARCH_MODE, {4}},
                              {HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, {8}}}});
}

#define KB_DEFINE_DESCRIPTOR(Kind, Name)                                                           \
  hipblasStatus_t hipblasLt##Kind##Destroy(hipblasLt##Kind##_t handle) { return destroy(handle); } \
  hipblasStatus_t hipblasLt##Kind##SetAttribute(hipblasLt##Kind##_t handle, Name name,             \
                                                const void* value, size_t bytes) {                 \
    return set(handle, name, value, bytes);                                                        \
  }                                                                                                \
  hipblasStatus_t hipblasLt##Kind##GetAttribute(hipblasLt##Kind##_t handle, Name name,             \
                                                void* value, size_t bytes, size_t* written) {      \
    return get(handle, name, value, bytes, written);                                               \
  }

KB_DEFINE_DESCRIPTOR(MatrixLayout, hipblasLtMatrixLayoutAttribute_t)
KB_DEFINE_DESCRIPTOR(MatmulDesc, hipblasLtMatmulDescAttributes_t)
KB_DEFINE_DESCRIPTOR(MatmulPreference, hipblasLtMatmulPreferenceAttributes_t)

// There is one algorithm, and it needs no workspace.
hipblasStatus_t hipblasLtMatmulAlgoGetHeuristic(
    hipblasLtHandle_t handle, hipblasLtMatmulDesc_t operation, hipblasLtMatrixLayout_t a,
    hipblasLtMatrixLayout_t b, hipblasLtMatrixLayout_t c, hipblasLtMatrixLayout_t d,
    hipblasLtMatmulPreference_t preference, int wanted, hipblasLtMatmulHeuristicResult_t results[],
    int* found) {
  if (!preference) return kNotInitialized;
  if (wanted < 1 || !results || !found) return kInvalid;
  const hipblasStatus_t status = check_problem(handle, operation, {a, b, c, d});
  *found = !status;
  results[0] = {};
  return status;
}

hipblasStatus_t hipblasLtMatmul(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t operation,
                                const void* alpha, const void* a, hipblasLtMatrixLayout_t a_layout,
                                const void* b, hipblasLtMatrixLayout_t b_layout, const void* beta,
                                const void* c, hipblasLtMatrixLayout_t c_layout, void* d,
                                hipblasLtMatrixLayout_t d_layout, const hipblasLtMatmulAlgo_t*,
                                void* workspace, size_t workspace_bytes, hipStream_t stream) {
  const std::array<void*, 4> layouts{a_layout, b_layout, c_layout, d_layout};
  if (const hipblasStatus_t status = check_problem(handle, operation, layouts)) return status;
  const Descriptor &how = opened(operation), &output = opened(d_layout);
  const bool is_a_transposed = how[HIPBLASLT_MATMUL_DESC_TRANSA] != HIPBLAS_OP_N;
  const bool is_b_transposed = how[HIPBLASLT_MATMUL_DESC_TRANSB] != HIPBLAS_OP_N;
  // As in the library, the other layouts' sizes go unread.
  const int64_t m = output[HIPBLASLT_MATRIX_LAYOUT_ROWS], n = output[HIPBLASLT_MATRIX_LAYOUT_COLS];
  const int64_t k = opened(
      a_layout)[is_a_transposed ? HIPBLASLT_MATRIX_LAYOUT_ROWS : HIPBLASLT_MATRIX_LAYOUT_COLS];
  if (!m || !n) return kSuccess;
  if (!alpha || !beta || !c || !d || (workspace_bytes && !workspace)) return kInvalid;
  const hipDataType scale_type = how.compute_type == HIPBLAS_COMPUTE_32I   ? HIP_R_32I
                                 : how.compute_type == HIPBLAS_COMPUTE_64F ? HIP_R_64F
                                                                           : HIP_R_32F;
  const int64_t epilogue = how[HIPBLASLT_MATMUL_DESC_EPILOGUE];
  Product product{
      .function = "hipblasLtMatmul",
      .batch_count = output[HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT],
      .a = matrices(a, opened(a_layout), m, k, is_a_transposed),
      .b = matrices(b, opened(b_layout), k, n, is_b_transposed),
      .c = matrices(c, opened(c_layout), m, n),
      .d = matrices(d, output, m, n),
      .alpha = read_number(alpha, scale_type),
      .beta = read_number(beta, scale_type),
      .alpha_factors = {{how.address(HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER), "float32"},
                        {how.address(HIPBLASLT_MATMUL_DESC_B_SCALE_POINTER), "float32"}},
      .activation = activation_of(epilogue)};
  if (k && product.alpha && !(a && b)) return kInvalid;
  if (epilogue & HIPBLASLT_EPILOGUE_BIAS) {
    const int64_t given = how[HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE];
    const char* type =
        name_of(given == HIPBLASLT_DATATYPE_INVALID ? output.type() : hipDataType(given));
    product.bias = {how.address(HIPBLASLT_MATMUL_DESC_BIAS_POINTER), type, m, 1, 1};
    if (!product.bias.address || !type) return kInvalid;
  }
  return multiply(product, stream) ? kSuccess : HIPBLAS_STATUS_INTERNAL_ERROR;
}
#endif
