struct Sum {
  float value = 0.f;
  __device__ void add(float x) { value += x; }
  __device__ void merge(const Sum& other) { add(other.value); }
};

struct Product {
  float value = 1.f;
  __device__ void add(float x) { value *= x; }
  __device__ void merge(const Product& other) { add(other.value); }
};

struct Max {
  float value = -INFINITY;
  __device__ void add(float x) { value = larger(value, x); }
  __device__ void merge(const Max& other) { add(other.value); }
};

// As in PyTorch, a NaN wins, and so does the first of equal elements.
struct ArgMax {
  int64_t place = INT64_MAX;
  float value = -INFINITY, padding = 0.f;
  __device__ void add(const ArgMax& x) {
    const bool is_nan = x.value != x.value, was_nan = value != value;
    const bool is_tie = (x.value == value) | (is_nan & was_nan);
    const bool wins = (x.value > value) | (is_nan & !was_nan) | (is_tie & (x.place < place));
    place = wins ? x.place : place;
    value = wins ? x.value : value;
  }
  __device__ void merge(const ArgMax& other) { add(other); }
};

// Welford's method, in one pass and with no cancellation.
struct Moments {
  float count = 0.f, mean = 0.f, squares = 0.f;
  __device__ void add(float x) {
    const float step = x - mean;
    count += 1.f;
    mean += __fdividef(step, count);
    squares += step * (x - mean);
  }
  __device__ void merge(const Moments& other) {
    if (other.count == 0.f) return;
    const float step = other.mean - mean, share = other.count / (count + other.count);
    squares += other.squares + step * step * count * share;
    mean += step * share;
    count += other.count;
  }
};

// The sum of exp(x - peak), in one pass.
struct Exponentials {
  float peak = -3.402823466e38f, total = 0.f;
  __device__ void add(float x) { merge({x, 1.f}); }
  __device__ void merge(const Exponentials& other) {
    const float scale = expf(-fabsf(peak - other.peak));
    total = other.peak > peak ? total * scale + other.total : total + other.total * scale;
    peak = larger(peak, other.peak);
  }
};

template <class Reducer, class T>
__device__ inline Reducer alone(T x) {
  Reducer reducer;
  reducer.add(x);
  return reducer;
}
