// A program that is linked to OpenBLAS, and run with liblayout_blas.so preloaded. `.ci/cpu blas` runs each check.

#define _GNU_SOURCE
#include <complex.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112, LEGAL = -1 };

#define DECLARE_GEMM(prefix, T, Factor)                                                                            \
  void cblas_##prefix##gemm(int, int, int, int, int, int, Factor, const T *, int, const T *, int, Factor, T *, int); \
  void prefix##gemm_(char *, char *, int *, int *, int *, T *, const T *, int *, const T *, int *, T *, T *, int *);
#define DECLARE_REAL(prefix, T)                                                                     \
  DECLARE_GEMM(prefix, T, T)                                                                        \
  void cblas_##prefix##syrk(int, int, int, int, int, T, const T *, int, T, T *, int);               \
  void prefix##syrk_(char *, char *, int *, int *, T *, const T *, int *, T *, T *, int *);         \
  void cblas_##prefix##gemv(int, int, int, int, T, const T *, int, const T *, int, T, T *, int);    \
  void prefix##gemv_(char *, int *, int *, T *, const T *, int *, const T *, int *, T *, T *, int *);
DECLARE_REAL(s, float)
DECLARE_REAL(d, double)
DECLARE_GEMM(c, float complex, const void *)
DECLARE_GEMM(z, double complex, const void *)

#define REQUIRE(condition, ...) \
  if (!(condition)) fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1)

static int reported_place;

// OpenBLAS reports to this from both interfaces.
void xerbla_(const char *routine, const int *place, size_t length) { reported_place = *place; }

// Takes the next digit of a case's number, as one of `count` values.
static int next(long *number, int first, int count) {
  int value = first + *number % count;
  *number /= count;
  return value;
}

// A sample of all small calls: each must be refused with OpenBLAS's number, or give OpenBLAS's result.
// `DRAW` declares the arguments, and order 0 stands for Fortran. A real type drops the imaginary parts.
// With `beta` at 2, OpenBLAS never takes its shortcut for AVX-512, which checks nothing.
#define COMPARE(name, T, EVERY, DRAW, FORTRAN_ARGUMENTS, C_ARGUMENTS)                                      \
  static void compare_##name(void *openblas) {                                                             \
    __typeof__(cblas_##name) *c_routines[] = {cblas_##name, dlsym(openblas, "cblas_" #name)};              \
    __typeof__(name##_) *fortran_routines[] = {name##_, dlsym(openblas, #name "_")};                       \
    REQUIRE(c_routines[0] != c_routines[1] && fortran_routines[0] != fortran_routines[1], "nothing is preloaded"); \
    for (long index = 0;; index += EVERY) {                                                                \
      long rest = index;                                                                                   \
      DRAW;                                                                                                \
      int order = next(&rest, 0, 4), places[2];                                                            \
      if (rest > 0) return;                                                                                \
      T a[] = {1 + I, 2 - I, 3, 4 + 2 * I}, b[] __attribute__((unused)) = {5 - I, 6, 7 + I, 9 + 3 * I};    \
      T results[2][4] = {{1 + I, 2, 3, 4}, {1 + I, 2, 3, 4}}, alpha = 3 - I, beta = 2 + I;                 \
      for (int library = 0; library < 2; library++) {                                                      \
        T *c = results[library];                                                                           \
        reported_place = LEGAL;                                                                            \
        if (order == 0) fortran_routines[library] FORTRAN_ARGUMENTS;                                       \
        else c_routines[library] C_ARGUMENTS;                                                              \
        places[library] = reported_place;                                                                  \
      }                                                                                                    \
      REQUIRE(places[0] == places[1], #name ", case %ld: we report %d and OpenBLAS %d", index, places[0], places[1]); \
      for (int i = 0; i < 4; i++) REQUIRE(results[0][i] == results[1][i], #name ", case %ld: the results differ", index); \
    }                                                                                                      \
  }

#define SIZE_ARGUMENT(name) int name = next(&rest, -1, 4)
#define COMPARE_GEMM(prefix, T, factor)                                                                    \
  COMPARE(prefix##gemm, T, 13,                                                                             \
          SIZE_ARGUMENT(m); SIZE_ARGUMENT(n); SIZE_ARGUMENT(k);                                            \
          SIZE_ARGUMENT(lda); SIZE_ARGUMENT(ldb); SIZE_ARGUMENT(ldc);                                      \
          int transa = next(&rest, 0, 6); int transb = next(&rest, 0, 6),                                  \
          (&"/NtCrR"[transa], &"XnTcRr"[transb], &m, &n, &k, &alpha, a, &lda, b, &ldb, &beta, c, &ldc),    \
          (100 + order, 110 + transa, 110 + transb, m, n, k, factor alpha, a, lda, b, ldb, factor beta, c, ldc))
#define COMPARE_REAL(prefix, T)                                                                            \
  COMPARE_GEMM(prefix, T, )                                                                                \
  COMPARE(prefix##syrk, T, 1,                                                                              \
          SIZE_ARGUMENT(n); SIZE_ARGUMENT(k); SIZE_ARGUMENT(lda); SIZE_ARGUMENT(ldc);                      \
          int uplo = next(&rest, 0, 4); int trans = next(&rest, 0, 6),                                     \
          (&"/uLX"[uplo], &"/NtCrR"[trans], &n, &k, &alpha, a, &lda, &beta, c, &ldc),                      \
          (100 + order, 120 + uplo, 110 + trans, n, k, alpha, a, lda, beta, c, ldc))                       \
  COMPARE(prefix##gemv, T, 1,                                                                              \
          SIZE_ARGUMENT(m); SIZE_ARGUMENT(n); SIZE_ARGUMENT(lda);                                          \
          int incx = next(&rest, -2, 5); int incy = next(&rest, -2, 5); int trans = next(&rest, 0, 6),     \
          (&"/NtCrR"[trans], &m, &n, &alpha, a, &lda, b, &incx, &beta, c, &incy),                          \
          (100 + order, 110 + trans, m, n, alpha, a, lda, b, incx, beta, c, incy))
COMPARE_REAL(s, float)
COMPARE_REAL(d, double)
COMPARE_GEMM(c, float complex, &)
COMPARE_GEMM(z, double complex, &)

enum { SIZE = 640 };
static float a[SIZE * SIZE], c[SIZE * SIZE];

// Multiplies a square of `value` by its transpose, and requires `wanted` everywhere.
static void square(int size, float value, float wanted) {
  for (int i = 0; i < size * size; i++) a[i] = value, c[i] = NAN;
  cblas_sgemm(ROW_MAJOR, NO_TRANSPOSE, TRANSPOSE, size, size, size, 1, a, size, a, size, 0, c, size);
  for (int i = 0; i < size * size; i++) REQUIRE(c[i] == wanted, "element %d is %g, not %g", i, c[i], wanted);
}

static int threads(void) {
  int count = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

// Lets the process map only so much more than it has.
static void leave_room(long bytes) {
  long pages;
  FILE *statm = fopen("/proc/self/statm", "r");
  REQUIRE(fscanf(statm, "%ld", &pages) == 1, "cannot read statm");
  fclose(statm);
  setrlimit(RLIMIT_AS, &(struct rlimit){pages * getpagesize() + bytes, RLIM_INFINITY});
}

int main(int count, char **arguments) {
  const char *check = arguments[1];
  alarm(600);
  if (!strcmp(check, "arguments")) {
    void *openblas = dlopen("libopenblas.so.0", RTLD_NOW);
    compare_sgemm(openblas), compare_dgemm(openblas), compare_cgemm(openblas), compare_zgemm(openblas);
    compare_ssyrk(openblas), compare_dsyrk(openblas);
    compare_sgemv(openblas), compare_dgemv(openblas);
  } else if (!strcmp(check, "threads")) {
    int before = threads();
    square(SIZE, 1, SIZE);
    int used = 1 + threads() - before;
    REQUIRE(used == atoi(arguments[2]), "%d threads, not %s", used, arguments[2]);
  } else if (!strcmp(check, "no-threads")) {
    leave_room(90 << 20);
    square(600, 1, 600);
  } else if (!strcmp(check, "no-scratch")) {
    square(1, 1, 1);
    leave_room(256 << 10);
    square(SIZE, 1, SIZE);
  } else if (!strcmp(check, "no-heap")) {
    square(1, 1, 1);
    square(64, 1, 64);
    leave_room(256 << 10);
    static void *volatile taken;
    while ((taken = malloc(16))) continue;
    square(300, 1, 300);
  } else if (!strcmp(check, "fork")) {
    square(SIZE, 1, SIZE);
    int status;
    if (fork() == 0) alarm(60), square(SIZE, 1, SIZE), exit(0);
    wait(&status);
    REQUIRE(status == 0, "the child ended with %d", status);
  } else if (!strcmp(check, "flush-to-zero")) {
    square(SIZE, 1, SIZE);
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    square(SIZE, 1e-20f, 0);
  } else if (!strcmp(check, "traps")) {
    float left[] = {2, 2, -INFINITY, 2, 2, 2}, right[] = {3, 3, 3, 3, 3, 3, 3, 3, 3, 3};
    feenableexcept(FE_ALL_EXCEPT);
    cblas_sgemm(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, 3, 5, 2, 1, left, 2, right, 5, 0, c, 5);
    REQUIRE(c[4] == 12 && c[9] == -INFINITY, "the product is wrong");
    square(SIZE - 5, INFINITY, INFINITY);
  } else {
    REQUIRE(0, "there is no check %s", check);
  }
  // `exit` would wait for OpenBLAS's own threads, which retry for ever if a limit came before their buffers.
  _exit(0);
}
