typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char s8;
typedef int s32;
typedef long long s64;
typedef float f32;
typedef double f64;
struct bf16 { u16 bits; };
struct f16 { u16 bits; };
struct e4m3 { u8 bits; };
template <class T, u32 COUNT> struct alignas(sizeof(T) * COUNT) Vector { T at[COUNT]; };

#define DEVICE __device__ __forceinline__
