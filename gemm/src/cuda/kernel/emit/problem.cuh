// Strides count elements.
struct Matrix {
  void* start;
  s64 row_stride, column_stride, batch_stride;
};

// A is (M,K), B is (N,K), and the others are (M,N). A kernel ignores the fields that it has no use for.
struct Problem {
  Matrix a, b, c, a_scale, b_scale, bias, residual;
  // For each group, the row after its last.
  const u32* group_ends;
  f64 alpha, beta;
  // With groups, `batches` counts them. Part s of K goes to matrix `batch * splits + s` of C.
  u32 m, n, k, batches, splits;
};

// The part of a product that a block works on.
struct Tile {
  s32 row, column, k;
  // The row after the last of the matrix, or of the group.
  s32 row_end;
  // The matrix of the inputs, and that of C.
  u32 batch, slot;
};
