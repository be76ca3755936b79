// A product is a batch of sums over `depth`, for rows by columns. With too few tiles to fill the
// card, the depth is cut into slices, and a second launch adds up their sums.
struct TilePlan {
  int row_tiles, column_tiles, batches, slices;
  bool is_second_launch;
  float* partials;
};

// The parts of a factor's indices that come from its own axes, or from the depth.
template <class Index, int N>
struct Parts {
  Index at[N];
  __device__ Index operator[](int n) const { return at[n]; }
};

// `own` and `deep` give the parts for a position, and `element` reads at their sums.
template <bool kAlongDepth, class Own, class Deep, class Element>
struct Factor {
  static constexpr bool kIsAlongDepth = kAlongDepth;
  Own own;
  Deep deep;
  Element element;
};

template <bool kAlongDepth, class Own, class Deep, class Element>
__device__ Factor<kAlongDepth, Own, Deep, Element> factor(Own own, Deep deep, Element element) {
  return {own, deep, element};
}

#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
constexpr bool kHasMfma = true;

// Each lane gives one element of a 16 x 4 and of a 4 x 16 matrix, and gets four rows of a column.
__device__ inline void mfma(float a, float b, float (&sums)[4]) {
  using Four = float __attribute__((ext_vector_type(4)));
  Four c = {sums[0], sums[1], sums[2], sums[3]};
  c = __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, 0, 0, 0);
  for (int r = 0; r < 4; ++r) sums[r] = c[r];
}
#else
constexpr bool kHasMfma = false;

__device__ inline void mfma(float, float, float (&)[4]) {}
#endif

// 64 threads share blocks of 16 x 64 sums, of which each has 4 x 4.
template <class Index, int kRows, int kColumns, int kDepth, int kWavesDown, int kWavesAcross>
struct Tile {
  static constexpr int kSize = 64 * kWavesDown * kWavesAcross;
  static constexpr int kDown = kRows / (16 * kWavesDown), kAcross = kColumns / (64 * kWavesAcross);
  static constexpr int kPadding = 4, kStaged = kDepth * (kRows + kColumns + 2 * kPadding);
  static constexpr int kSlabRows = kRows * kColumns > 8192 ? 8192 / kColumns : kRows;
  static constexpr int kSlab = kSlabRows * (kColumns + kPadding);
  static constexpr int kTable = kSize < 128 ? kSize : 128;

  TilePlan plan;
  Index batch, first_row, first_column;
  int wave_row, own_row, own_column;
  float sums[kDown][kAcross][4][4] = {};  // The last two are the column and the row.

  template <class Launch>
  static void run(int64_t batches, int64_t rows, int64_t columns, int64_t depth,
                  const torch::Tensor& like, Launch launch) {
    constexpr int64_t kTilesToFillCard = 512, kLeastSliceDepth = 256;
    TilePlan plan{int(divided_up(rows, kRows)), int(divided_up(columns, kColumns)), int(batches)};
    const int64_t tiles = batches * plan.row_tiles * plan.column_tiles;
    plan.slices =
        std::max<int64_t>(std::min(kTilesToFillCard / tiles, depth / kLeastSliceDepth), 1);
    torch::Tensor partials;
    if (plan.slices > 1) {
      const int64_t floats = plan.slices * tiles * kRows * kColumns;
      partials = torch::empty({floats}, like.options().dtype(torch::kFloat32));
      plan.partials = partials.data_ptr<float>();
      launch(dim3(tiles, plan.slices), plan);
      plan.is_second_launch = true;
    }
    launch(dim3(tiles), plan);
  }

  // The members of a ragged batch write between each other's elements, so they run side by side.
  __device__ Tile(const TilePlan& plan, bool is_ragged) : plan(plan) {
    const unsigned rest = blockIdx.x / plan.row_tiles;
    batch = is_ragged ? rest % plan.batches : rest / plan.column_tiles;
    first_row = Index(blockIdx.x % plan.row_tiles) * kRows;
    first_column = Index(is_ragged ? rest / plan.batches : rest % plan.column_tiles) * kColumns;
    const int wave = threadIdx.x / 64, lane = threadIdx.x % 64;
    // Without MFMA, neighbours share their columns, which halves the reads of LDS.
    wave_row = wave / kWavesAcross * kDown * 16;
    own_row = wave_row + 4 * (kHasMfma ? lane / 16 : lane / 32 * 2 + lane % 2);
    own_column = wave % kWavesAcross * kAcross * 64 + 4 * (kHasMfma ? lane % 16 : lane / 2 % 16);
  }

  __device__ static float* memory() {
    __shared__ Pack<float, 4> floats[(2 * kStaged > kSlab ? 2 * kStaged : kSlab) / 4];
    return floats[0].at;
  }

  // One thread's share of a factor's tile, on its way from memory to LDS.
  template <int kLength, class F>
  struct Share {
    static constexpr int kWanted = F::kIsAlongDepth ? kSize / kDepth
                                   : kLength < 64   ? 32
                                                    : kLength / 2;
    static constexpr int kFits = kWanted < kLength ? kWanted : kLength;
    static constexpr int kWide = kFits < kSize ? kFits : kSize, kDeep = kSize / kWide;
    static constexpr int kOwn = kLength / kWide, kSteps = (kDepth + kDeep - 1) / kDeep;
    using Indices = decltype(std::declval<F>().own(0));
    const F& factor;
    const int place, step;
    Indices own[kOwn];
    float fetched[kSteps][kOwn];

    __device__ Share(const F& factor, Index first, Index count)
        : factor(factor),
          place(F::kIsAlongDepth ? threadIdx.x / kDeep : threadIdx.x % kWide),
          step(F::kIsAlongDepth ? threadIdx.x % kDeep : threadIdx.x / kWide) {
#pragma unroll
      for (int n = 0; n < kOwn; ++n) {
        // Past the end it reads the last again, and nothing keeps those sums.
        const Index position = first + place + n * kWide;
        own[n] = factor.own(position < count ? position : count - 1);
      }
    }

    __device__ bool is_idle() const { return kDeep > kDepth && step >= kDepth; }

    __device__ void fetch(const Indices* table, int count) {
      if (is_idle()) return;
#pragma unroll
      for (int s = 0; s < kSteps; ++s) {
        const Indices deep = table[step + s * kDeep];
#pragma unroll
        for (int n = 0; n < kOwn; ++n) {
          Indices at = own[n];
          for (size_t i = 0; i < sizeof(at) / sizeof(Index); ++i) at.at[i] += deep[i];
          fetched[s][n] = step + s * kDeep < count ? factor.element(at) : 0.f;
        }
      }
    }

    __device__ void put(float* tile) const {
      if (is_idle()) return;
#pragma unroll
      for (int s = 0; s < kSteps; ++s) {
#pragma unroll
        for (int n = 0; n < kOwn; ++n) {
          tile[(step + s * kDeep) * (kLength + kPadding) + place + n * kWide] = fetched[s][n];
        }
      }
    }
  };

  __device__ void accumulate(const float* left, const float* right) {
#pragma unroll
    for (int step = 0; step < kDepth; step += kHasMfma ? 4 : 1) {
      const int k = step + (kHasMfma ? threadIdx.x % 64 / 16 : 0);
      const float* const rows = left + k * (kRows + kPadding);
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const auto b = load<4>(right + k * (kColumns + kPadding) + own_column + 64 * j);
#pragma unroll
        for (int i = 0; i < kDown; ++i) {
          if constexpr (kHasMfma) {
            const float a = rows[wave_row + 16 * i + threadIdx.x % 16];
            for (int c = 0; c < 4; ++c) mfma(a, b.at[c], sums[i][j][c]);
          } else {
            const auto a = load<4>(rows + own_row + 16 * i);
            for (int n = 0; n < 16; ++n) sums[i][j][n / 4][n % 4] += a.at[n % 4] * b.at[n / 4];
          }
        }
      }
    }
  }

  // Returns whether the sums are whole.
  template <class Left, class Right>
  __device__ bool multiply(Index rows, Index columns, Index depth, Left left, Right right) {
    const auto with_partials = [&](int slice, auto use) {
      float* const own =
          plan.partials + (int64_t(slice) * gridDim.x + blockIdx.x) * kRows * kColumns;
#pragma unroll
      for (int n = 0; n < kDown * kAcross * 16; ++n) {
        use(sums[n / 16 / kAcross][n / 16 % kAcross][n / 4 % 4][n % 4],
            own[n * kSize + threadIdx.x]);
      }
    };
    if (plan.is_second_launch) {
      for (int slice = 0; slice < plan.slices; ++slice) {
        with_partials(slice, [](float& sum, float& partial) { sum += partial; });
      }
      return true;
    }
    Share<kRows, Left> a(left, first_row, rows);
    Share<kColumns, Right> b(right, first_column, columns);
    // The depth's coordinates are worked out once, for all the threads.
    __shared__ typename Share<kRows, Left>::Indices table_a[kTable];
    __shared__ typename Share<kColumns, Right>::Indices table_b[kTable];
    const Index slice = plan.slices > 1 ? divided_up(depth, plan.slices * kDepth) * kDepth : depth;
    const Index first = blockIdx.y * slice, end = first + slice < depth ? first + slice : depth;
    for (Index start = first; start < end; start += kTable) {
      const int count = end - start < kTable ? end - start : kTable;
      if (threadIdx.x < kTable) {
        const Index k = start + (int(threadIdx.x) < count ? threadIdx.x : 0);
        table_a[threadIdx.x] = left.deep(k);
        table_b[threadIdx.x] = right.deep(k);
      }
      __syncthreads();
      // While one half of the memory is multiplied, the next tile is on its way to the other.
#pragma unroll 1
      for (int k = 0, half = 0; k < count + kDepth; k += kDepth, half ^= 1) {
        float* const next = memory() + half * kStaged;
        const float* const ready = memory() + (half ^ 1) * kStaged;
        if (k < count) a.fetch(table_a + k, count - k), b.fetch(table_b + k, count - k);
        if (k > 0) accumulate(ready, ready + kDepth * (kRows + kPadding));
        if (k < count) a.put(next), b.put(next + kDepth * (kRows + kPadding));
        __syncthreads();
      }
    }
    if (plan.slices > 1)
      with_partials(blockIdx.y, [](float& sum, float& partial) { partial = sum; });
    return plan.slices == 1;
  }

  // The sums pass through LDS, so that neighbouring threads write neighbouring columns. `finish`
  // gets each column, and a function that visits its rows with their sums.
  template <class Finish>
  __device__ void write(Index rows, Index columns, Finish finish) const {
    constexpr int kWide = kColumns < kSize ? kColumns : kSize;
    for (int slab = 0; slab < kRows; slab += kSlabRows) {
      if (slab > 0) __syncthreads();
#pragma unroll
      for (int n = 0; n < kDown * kAcross * 4; ++n) {
        const int i = n / 4 / kAcross, j = n / 4 % kAcross, r = n % 4;
        const int row = own_row + 16 * i + r - slab;
        if (kSlabRows < kRows && (row < 0 || row >= kSlabRows)) continue;
        const auto& own = sums[i][j];
        store(memory() + row * (kColumns + kPadding) + own_column + 64 * j,
              Pack<float, 4>{{own[0][r], own[1][r], own[2][r], own[3][r]}});
      }
      __syncthreads();
      const Index rows_left = rows - first_row - slab;
      const int count = rows_left < kSlabRows ? rows_left : kSlabRows;
#pragma unroll 1
      for (int c = threadIdx.x % kWide; c < kColumns && first_column + c < columns; c += kWide) {
        finish(first_column + c, [&](auto visit) {
#pragma unroll kUnroll
          for (int r = threadIdx.x / kWide; r < count; r += kSize / kWide) {
            visit(first_row + slab + r, Sum{memory()[r * (kColumns + kPadding) + c]});
          }
        });
      }
    }
  }
};
