struct Sum {
  float value = 0.f;
  __device__ void add(float x) { value += x; }
  __device__ void merge(const Sum& other) { add(other.value); }
};

struct Max {
  float value = -INFINITY;
  __device__ void add(float x) { value = larger(value, x); }
  __device__ void merge(const Max& other) { add(other.value); }
};

// Welford's method, in one pass and with no cancellation.
struct Moments {
  float count = 0.f, mean = 0.f, squares = 0.f;
  __device__ void add(float x) {
    const float step = x - mean;
    count += 1.f;
    mean += step / count;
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
  float peak = -3.4e38f, total = 0.f;
  __device__ void add(float x) { merge({x, 1.f}); }
  __device__ void merge(const Exponentials& other) {
    const float scale = expf(-fabsf(peak - other.peak));
    total = other.peak > peak ? total * scale + other.total : total + other.total * scale;
    peak = larger(peak, other.peak);
  }
};

// The data is rows by columns, and each row is reduced by a team of threads. With too few rows to
// fill the card, a row is cut into slices, and each reduction is a launch, or stage, of its own.
struct Plan {
  int64_t rows, columns, slice_columns;
  int team_size, slices, stage;
  float* partials;
};

constexpr int kMostFloatsInReducer = 3;

// A thread's packs run along its row if kAlongRow, and otherwise across V neighbouring rows.
template <int kThreads, int V, bool kAlongRow>
struct Team {
  static constexpr int kRows = kAlongRow ? 1 : V, kColumns = kAlongRow ? V : 1;
  Plan plan;
  int lane, spacing;
  int64_t row, first, end, step;
  bool has_row, leads;

  static Plan plan_for(int64_t rows, int64_t columns, int packs_per_thread) {
    constexpr int64_t kThreadsToFillCard = 1 << 18;
    const int64_t teams = rows / kRows, lanes = divided_up(columns / kColumns, packs_per_thread);
    // Across rows, neighbouring threads should keep neighbouring rows.
    const int64_t most = kAlongRow ? kThreads : kThreads / std::min<int64_t>(teams, 32);
    int size = 1;
    while (2 * size <= std::min(most, lanes) && (kAlongRow || teams * size < kThreadsToFillCard)) {
      size *= 2;
    }
    const int64_t wanted = std::min(kThreadsToFillCard / (teams * size), lanes / (4 * size));
    const int64_t slice = divided_up(columns / kColumns, std::max<int64_t>(wanted, 1)) * kColumns;
    return {rows, columns, slice, size, int(divided_up(columns, slice)), 0, nullptr};
  }

  // `launch` gets the grid and the plan of each stage.
  template <class Launch>
  static void run(Plan plan, int reductions, const torch::Tensor& like, Launch launch) {
    const dim3 grid(divided_up(plan.rows / kRows, kThreads / plan.team_size), plan.slices);
    torch::Tensor partials;
    if (plan.slices > 1) {
      const int64_t floats = reductions * plan.rows * plan.slices * kMostFloatsInReducer;
      partials = torch::empty({floats}, like.options().dtype(torch::kFloat32));
      plan.partials = partials.data_ptr<float>();
    }
    for (plan.stage = plan.slices > 1 ? 0 : reductions; plan.stage <= reductions; ++plan.stage) {
      launch(grid, plan);
    }
  }

  __device__ explicit Team(const Plan& plan) : plan(plan) {
    const int teams = kThreads / plan.team_size;
    lane = kAlongRow ? threadIdx.x % plan.team_size : threadIdx.x / teams;
    spacing = kAlongRow ? 1 : teams;
    const int team = kAlongRow ? threadIdx.x / plan.team_size : threadIdx.x % teams;
    row = (int64_t(blockIdx.x) * teams + team) * kRows;
    // A team with no row has no columns, and still has to reach every barrier.
    has_row = row < plan.rows;
    const int64_t start = blockIdx.y * plan.slice_columns, stop = start + plan.slice_columns;
    first = start + lane * kColumns;
    end = !has_row ? 0 : stop < plan.columns ? stop : plan.columns;
    step = plan.team_size * kColumns;
    leads = has_row && lane == 0 && blockIdx.y == 0;
  }

  __device__ bool stops_after(int reduction) const { return plan.stage == reduction; }

  template <class Reducer>
  struct Totals {
    Reducer at[kRows];
    __device__ Reducer& operator[](int v) { return at[kAlongRow ? 0 : v]; }
  };

  // `add` takes the running totals and a column. Every thread of the team gets the result.
  template <class Reducer, class Add>
  __device__ Totals<Reducer> reduce(int reduction, Add add) const {
    Totals<Reducer> totals;
    const auto partial = [&](int v, int slice) {
      float* const own = plan.partials + reduction * plan.rows * plan.slices * kMostFloatsInReducer;
      return reinterpret_cast<Reducer*>(own) + (row + v) * plan.slices + slice;
    };
    if (plan.slices == 1 || stops_after(reduction)) {
#pragma unroll 4
      for (int64_t column = first; column < end; column += step) add(totals, column);
    } else if (has_row) {
      for (int slice = lane; slice < plan.slices; slice += plan.team_size) {
        for (int v = 0; v < kRows; ++v) totals.at[v].merge(*partial(v, slice));
      }
    }
    for (int v = 0; v < kRows; ++v) {
      totals.at[v] = merged(totals.at[v]);
      if (stops_after(reduction) && has_row && lane == 0) *partial(v, blockIdx.y) = totals.at[v];
    }
    return totals;
  }

  // Through LDS, so it holds for any width of wave.
  template <class Reducer>
  __device__ Reducer merged(Reducer mine) const {
    if (plan.team_size == 1) return mine;
    __shared__ float memory[kThreads * kMostFloatsInReducer];
    Reducer* const own = reinterpret_cast<Reducer*>(memory) + threadIdx.x;
    __syncthreads();
    *own = mine;
    for (int half = plan.team_size / 2; half > 0; half /= 2) {
      __syncthreads();
      if (lane < half) own->merge(own[half * spacing]);
    }
    __syncthreads();
    return own[-lane * spacing];
  }
};
