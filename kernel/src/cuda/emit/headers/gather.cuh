// 16 bytes from any address. Up to 3 bytes before them and 4 after are read too.
DEVICE Vector<u32, 4> load_unaligned(const void* from) {
  const u32* words = reinterpret_cast<const u32*>(u64(from) / 4 * 4);
  Vector<u32, 4> vector;
  #pragma unroll
  for (u32 i = 0; i < 4; ++i) vector.at[i] = __funnelshift_r(words[i], words[i + 1], u64(from) % 4 * 8);
  return vector;
}

// 16 bytes of elements that lie `stride` apart. Only the first `present` are read; the others become zeros.
template <class T> DEVICE Vector<u32, 4> gather(const T* from, s64 stride, s32 present) {
  Vector<u32, 4> vector = {};
  #pragma unroll
  for (s32 i = 0; i < 16 / sizeof(T); ++i) {
    const T element = i < present ? from[i * stride] : 0;
    vector.at[i * sizeof(T) / 4] |= u32(element) << i * sizeof(T) % 4 * 8;
    if constexpr (sizeof(T) == 8) vector.at[2 * i + 1] = element >> 32;
  }
  return vector;
}
