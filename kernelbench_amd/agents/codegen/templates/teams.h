// The data is rows by columns, and each row is reduced by a team of threads. With too few rows to
// fill the card, a row is cut into slices, and each reduction is a launch, or stage, of its own.
struct Plan {
  int64_t rows;
  int team_size, slices, stage;
  float* partials;
};

constexpr int kMostFloatsInReducer = 4;

// A thread's packs run along its row if kAlongRow, and otherwise across V neighbouring rows.
template <class Index, int V, bool kAlongRow>
struct Team {
  static constexpr int kRows = kAlongRow ? 1 : V, kColumns = kAlongRow ? V : 1;
  Plan plan;
  int lane, spacing;
  Index row;
  bool has_row;

  // `launch` gets the grid and the plan of each stage. A scan counts as no reduction.
  template <class Launch>
  static void run(int64_t rows, int64_t columns, int reductions, const torch::Tensor& like,
                  Launch launch) {
    constexpr int64_t kThreadsToFillCard = 1 << 18;
    const int64_t teams = rows / kRows;
    const int64_t lanes = divided_up(columns / kColumns, reductions ? 4 * kPacksPerThread : 1);
    // Across rows, neighbouring threads should keep neighbouring rows.
    const int64_t most = kAlongRow ? kThreads : kThreads / std::min<int64_t>(teams, 32);
    // Each step of a scan costs barriers, so a small team will do if there are rows enough.
    const int64_t least = !kAlongRow ? 1 : reductions ? most : 32;
    int size = 1;
    while (2 * size <= std::min(most, lanes) &&
           (size < least || teams * size < kThreadsToFillCard)) {
      size *= 2;
    }
    const int64_t wanted = std::min(4 * kThreadsToFillCard / (teams * size), lanes / (4 * size));
    Plan plan{rows, size, reductions && wanted > 1 ? int(wanted) : 1, 0, nullptr};
    torch::Tensor partials;
    if (plan.slices > 1) {
      const int64_t floats = reductions * rows * plan.slices * kMostFloatsInReducer;
      partials = torch::empty({floats}, like.options().dtype(torch::kFloat32));
      plan.partials = partials.data_ptr<float>();
    }
    for (plan.stage = plan.slices > 1 ? 0 : reductions; plan.stage <= reductions; ++plan.stage) {
      launch(dim3(divided_up(teams, kThreads / size), plan.slices), plan);
    }
  }

  __device__ explicit Team(const Plan& plan) : plan(plan) {
    const int teams = kThreads / plan.team_size;
    lane = kAlongRow ? threadIdx.x % plan.team_size : threadIdx.x / teams;
    spacing = kAlongRow ? 1 : teams;
    const int team = kAlongRow ? threadIdx.x / plan.team_size : threadIdx.x % teams;
    row = (Index(blockIdx.x) * teams + team) * kRows;
    // A team with no row has no columns, and still has to reach every barrier.
    has_row = row < plan.rows;
  }

  __device__ bool stops_after(int reduction) const { return plan.stage == reduction; }

  // `visit` gets the first column of each pack that is this thread's.
  template <class Visit>
  __device__ void sweep(Index columns, Visit visit) const {
    Index start = 0, end = has_row ? columns : 0;
    if (plan.slices > 1) {
      const int64_t slice = divided_up(columns, plan.slices * kColumns) * kColumns;
      start = blockIdx.y * slice;
      if (start + slice < end) end = start + slice;
    }
    const int step = plan.team_size * kColumns;
#pragma unroll kUnroll
    for (Index column = start + lane * kColumns; column < end; column += step) visit(column);
  }

  template <class Reducer, int kCount>
  struct Totals {
    Reducer at[kCount];
    __device__ Reducer& operator[](int v) { return at[kCount > 1 ? v : 0]; }
  };

  // `add` takes the running totals and a column. Every thread of the team gets the result.
  template <class Reducer, class Add>
  __device__ Totals<Reducer, kRows> reduce(int reduction, Index columns, Add add) const {
    Totals<Reducer, kRows> totals;
    const auto partial = [&](int v, int slice) {
      float* const own = plan.partials + reduction * plan.rows * plan.slices * kMostFloatsInReducer;
      return reinterpret_cast<Reducer*>(own) + (row + v) * plan.slices + slice;
    };
    if (plan.slices == 1 || stops_after(reduction)) {
      sweep(columns, [&](Index column) { add(totals, column); });
    } else if (has_row) {
      for (int slice = lane; slice < plan.slices; slice += plan.team_size) {
        for (int v = 0; v < kRows; ++v) totals[v].merge(*partial(v, slice));
      }
    }
    for (int v = 0; v < kRows; ++v) {
      totals[v] = merged(totals[v]);
      if (stops_after(reduction) && has_row && lane == 0) *partial(v, blockIdx.y) = totals[v];
    }
    return totals;
  }

  // `add` fills a pack of totals from a column. `write` gets them back with all that came before.
  template <class Reducer, class Add, class Write>
  __device__ void scan(Index columns, Add add, Write write) const {
    Totals<Reducer, kRows> carried;
    for (Index start = 0; start < columns; start += plan.team_size * kColumns) {
      const Index column = start + lane * kColumns;
      const bool is_inside = has_row && column < columns;
      Totals<Reducer, V> totals;
      if (is_inside) add(totals, column);
      for (int v = 1; v < kColumns; ++v) totals[v].merge(totals[v - 1]);
      for (int r = 0; r < kRows; ++r) {
        const Reducer before = preceding(totals[r + kColumns - 1], carried[r]);
        for (int v = r; v < r + kColumns; ++v) totals[v].merge(before);
      }
      if (is_inside) write(totals, column);
    }
  }

  // Lanes talk through LDS, so this holds for any width of wave.
  template <class Reducer>
  __device__ static Reducer* slot() {
    __shared__ Pack<float, kMostFloatsInReducer> memory[kThreads];
    return reinterpret_cast<Reducer*>(memory) + threadIdx.x;
  }

  template <class Reducer>
  __device__ Reducer merged(Reducer mine) const {
    if (plan.team_size == 1) return mine;
    Reducer* const own = slot<Reducer>();
    __syncthreads();
    *own = mine;
    for (int half = plan.team_size / 2; half > 0; half /= 2) {
      __syncthreads();
      if (lane < half) own->merge(own[half * spacing]);
    }
    __syncthreads();
    return own[-lane * spacing];
  }

  // `carried` with what the earlier lanes have. It then takes in what the whole team has.
  template <class Reducer>
  __device__ Reducer preceding(Reducer mine, Reducer& carried) const {
    Reducer before = carried;
    Reducer* const own = slot<Reducer>();
    for (int reach = 1; plan.team_size > 1; reach *= 2) {
      __syncthreads();
      *own = mine;
      __syncthreads();
      if (reach == plan.team_size) break;
      if (lane >= reach) mine.merge(own[-reach * spacing]);
    }
    if (lane > 0) before.merge(own[-spacing]);
    carried.merge(plan.team_size > 1 ? own[(plan.team_size - 1 - lane) * spacing] : mine);
    return before;
  }
};
