/* Reductions and copies for ranks that share a GPU, with the bits of kernels_template.h.
 * After a change here or in cuda_job.h, run `scripts/cuda ptx`.
 *
 * Memory sets the pace, so the operation is chosen at run time, which keeps the PTX small. A thread
 * reads its bytes of every source before it writes any, so a result may be a source. */
#include "cuda_job.h"

#define INLINE static __device__ __forceinline__

template <class To, class From> INLINE To same_bits(From from)
{
    union {
        From from;
        To to;
    } both = {from};

    return both.to;
}

INLINE uint32_t load_quarter(uint64_t from, int bytes)
{
    uint32_t value = 0;

    if (bytes >= 4 && from % 4 == 0)
        return *(const uint32_t *)from;
#pragma unroll 1
    for (int i = 0; i < 4 && i < bytes; i++)
        value |= (uint32_t)((const uint8_t *)from)[i] << 8 * i;
    return value;
}

INLINE void store_quarter(uint64_t to, uint32_t value, int bytes)
{
    if (bytes >= 4 && to % 4 == 0) {
        *(uint32_t *)to = value;
        return;
    }
#pragma unroll 1
    for (int i = 0; i < 4 && i < bytes; i++)
        ((uint8_t *)to)[i] = value >> 8 * i;
}

/* Not static, or nvcc would put a hash of the directory into their names in the PTX. */
__device__ __noinline__ uint4 load_odd(uint64_t from, int bytes)
{
    return {load_quarter(from, bytes), load_quarter(from + 4, bytes - 4),
            load_quarter(from + 8, bytes - 8), load_quarter(from + 12, bytes - 12)};
}

__device__ __noinline__ void store_odd(uint64_t to, uint4 word, int bytes)
{
    store_quarter(to, word.x, bytes);
    store_quarter(to + 4, word.y, bytes - 4);
    store_quarter(to + 8, word.z, bytes - 8);
    store_quarter(to + 12, word.w, bytes - 12);
}

INLINE bool is_whole(uint64_t address, int bytes)
{
    return bytes == sizeof(uint4) && address % sizeof(uint4) == 0;
}

INLINE uint4 load(uint64_t from, int bytes)
{
    return is_whole(from, bytes) ? *(const uint4 *)from : load_odd(from, bytes);
}

INLINE void store(uint64_t to, uint4 word, int bytes)
{
    if (is_whole(to, bytes))
        *(uint4 *)to = word;
    else
        store_odd(to, word, bytes);
}

/* clang-format off */
/* Integers wrap. The intrinsics for floats are never fused, by nvcc or by the driver. */
template <class T> INLINE T add(T a, T b) { return (T)((uint64_t)a + (uint64_t)b); }
template <class T> INLINE T multiply(T a, T b) { return (T)((uint64_t)a * (uint64_t)b); }
template <class T> INLINE T divide(T sum, int ranks) { return sum / (T)ranks; }
template <class T> INLINE T minimum(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T maximum(T a, T b) { return a < b ? b : a; }

/* Where neither is less, the two are ORed: that makes -0 of two zeros, and a NaN of any NaN. */
#define FLOAT_ARITHMETIC(T, Bits, prefix, nan) \
    INLINE T add(T a, T b) { return __##prefix##add_rn(a, b); } \
    INLINE T multiply(T a, T b) { return __##prefix##mul_rn(a, b); } \
    INLINE T divide(T sum, int ranks) { return __##prefix##div_rn(sum, (T)ranks); } \
    INLINE T minimum(T a, T b) \
    { \
        return a < b ? a : b < a ? b : same_bits<T>(same_bits<Bits>(a) | same_bits<Bits>(b)); \
    } \
    INLINE T maximum(T a, T b) { return -minimum(-a, -b); } \
    INLINE Bits unified_bits(T value) { return value == value ? same_bits<Bits>(value) : nan; }
FLOAT_ARITHMETIC(float, uint32_t, f, 0x7fc00000)
FLOAT_ARITHMETIC(double, uint64_t, d, 0x7ff8000000000000)

/* A format says how elements are stored, and in which type they accumulate. */
template <class T> struct integer {
    typedef T stored, working;
    INLINE T widen(T value) { return value; }
    INLINE T narrow(T value) { return value; }
};

template <class T, class Bits> struct floating {
    typedef Bits stored;
    typedef T working;
    INLINE T widen(Bits bits) { return same_bits<T>(bits); }
    INLINE Bits narrow(T value) { return unified_bits(value); }
};
/* clang-format on */

struct float16 {
    typedef uint16_t stored;
    typedef float working;

    INLINE float widen(uint16_t bits)
    {
        float value;

        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }

    INLINE uint16_t narrow(float value)
    {
        uint16_t bits;

        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return value == value ? bits : 0x7e00;
    }
};

struct bfloat16 {
    typedef uint16_t stored;
    typedef float working;

    INLINE float widen(uint16_t bits)
    {
        return same_bits<float>((uint32_t)bits << 16);
    }

    INLINE uint16_t narrow(float value)
    {
        uint32_t bits = unified_bits(value);

        return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
};

template <class T> struct lanes {
    T lane[JOB_THREAD_BYTES / sizeof(T)];
};

#define EACH_LANE(i) _Pragma("unroll") for (int i = 0; i < LANES; i++)

template <class Format>
INLINE uint4 reduce_word(const cuda_job &job, int row, uint64_t at, int bytes)
{
    typedef typename Format::stored stored;
    enum {
        LANES = JOB_THREAD_BYTES / sizeof(stored)
    };
    typename Format::working total[LANES] = {}, term[LANES];
    lanes<stored> packed;

#pragma unroll 1
    for (int rank = 0; rank < job.ranks; rank++) {
        packed = same_bits<lanes<stored>>(
            load(job.send[rank] + row * job.send_strides[rank] + at, bytes));
        EACH_LANE(i) term[i] = Format::widen(packed.lane[i]);
        if (job.op == JOB_PREMUL_SUM)
            EACH_LANE(i) term[i] = multiply(term[i], Format::widen((stored)job.factors[rank]));
        if (rank == 0)
            EACH_LANE(i) total[i] = term[i];
        else if (job.op == JOB_PROD)
            EACH_LANE(i) total[i] = multiply(total[i], term[i]);
        else if (job.op == JOB_MAX)
            EACH_LANE(i) total[i] = maximum(total[i], term[i]);
        else if (job.op == JOB_MIN)
            EACH_LANE(i) total[i] = minimum(total[i], term[i]);
        else
            EACH_LANE(i) total[i] = add(total[i], term[i]);
    }
    if (job.op == JOB_AVG)
        EACH_LANE(i) total[i] = divide(total[i], job.ranks);
    EACH_LANE(i) packed.lane[i] = Format::narrow(total[i]);
    return same_bits<uint4>(packed);
}

INLINE uint64_t first_byte()
{
    return ((uint64_t)blockIdx.x * JOB_THREADS + threadIdx.x) * JOB_THREAD_BYTES;
}

INLINE int bytes_at(const cuda_job &job, uint64_t at)
{
    return (int)minimum<uint64_t>(job.bytes - at, JOB_THREAD_BYTES);
}

template <class Format> INLINE void reduce(const cuda_job &job)
{
    int row = blockIdx.y;
    int end = job.scatters ? row + 1 : job.ranks;

    uint64_t at = first_byte();
    if (at < job.bytes) {
        int bytes = bytes_at(job, at);
        uint4 word = reduce_word<Format>(job, row, at, bytes);

#pragma unroll 1
        for (int rank = row; rank < end; rank++)
            if (job.recv[rank])
                store(job.recv[rank] + at, word, bytes);
    }
}

#define KERNEL(name) \
    extern "C" __global__ void __launch_bounds__(JOB_THREADS) name(const cuda_job job)

/* clang-format off */
KERNEL(reduce_int8) { reduce<integer<int8_t>>(job); }
KERNEL(reduce_uint8) { reduce<integer<uint8_t>>(job); }
KERNEL(reduce_int16) { reduce<integer<int16_t>>(job); }
KERNEL(reduce_uint16) { reduce<integer<uint16_t>>(job); }
KERNEL(reduce_int32) { reduce<integer<int32_t>>(job); }
KERNEL(reduce_uint32) { reduce<integer<uint32_t>>(job); }
KERNEL(reduce_int64) { reduce<integer<int64_t>>(job); }
KERNEL(reduce_uint64) { reduce<integer<uint64_t>>(job); }
KERNEL(reduce_float16) { reduce<float16>(job); }
KERNEL(reduce_bfloat16) { reduce<bfloat16>(job); }
KERNEL(reduce_float32) { reduce<floating<float, uint32_t>>(job); }
KERNEL(reduce_float64) { reduce<floating<double, uint64_t>>(job); }
/* clang-format on */

KERNEL(copy)
{
    int sender = job.gathers ? blockIdx.y : job.root;

    uint64_t at = first_byte();
    if (at < job.bytes) {
        int bytes = bytes_at(job, at);
        uint4 word = {};

#pragma unroll 1
        for (int rank = 0; rank < job.ranks; rank++) {
            uint64_t from =
                job.send[sender] + (job.scatters ? rank * job.send_strides[sender] : 0) + at;
            uint64_t to = job.recv[rank] + blockIdx.y * job.recv_strides[rank] + at;

            if (job.scatters || rank == 0)
                word = load(from, bytes);
            if (job.recv[rank] && to != from)
                store(to, word, bytes);
        }
    }
}
