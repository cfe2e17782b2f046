/* An allocator for Python's objects that costs the same whatever state the heap is in.

   In malloc and in Python's own allocator, the cost of a call depends on what was freed before and
   where. That moves the count of code that allocates by up to 2% from one layout to the next.
   Here every size class is one free list, and a new block takes the same instructions as a reused
   one: about as many as the quickest path of Python's own. */

#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

/* PyMemAllocatorEx, which has been the same since Python 3.5. */
typedef struct {
  void *context;
  void *(*malloc)(void *, size_t);
  void *(*calloc)(void *, size_t, size_t);
  void *(*realloc)(void *, void *, size_t);
  void (*free)(void *, void *);
} Allocator;
void PyMem_GetAllocator(int domain, Allocator *), PyMem_SetAllocator(int domain, Allocator *);
enum { DOMAIN_MEM = 1, DOMAIN_OBJ = 2 };

/* A block is a word that holds its size, and then 16-byte aligned data. Larger requests than
   LARGEST go to the allocator that was there before. */
enum { HEADER = 8, SMALL = 1024, LARGEST = 128 * 1024 };

static Allocator before[3];
static uintptr_t start, top, end, salt;
static void *free_lists[LARGEST / 16 + 1];
static char busy; /* Subinterpreters do not share a GIL. */

static inline void lock(void) {
  while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE)) {}
}
static inline void unlock(void) { __atomic_clear(&busy, __ATOMIC_RELEASE); }
static inline int is_ours(void *data) { return (uintptr_t)data - start < end - start; }
static inline size_t *header(void *data) { return (size_t *)data - 1; }

/* Steps of 16 bytes up to SMALL, and four sizes to each doubling above it. */
static inline size_t block_size(size_t wanted) {
  size_t size = wanted + HEADER;
  size_t step = size <= SMALL ? 16 : (size_t)1 << (61 - __builtin_clzll(size - 1));
  return (size + step - 1) & -step;
}

static inline int fits(size_t wanted) { return wanted <= LARGEST - HEADER && top < end - 2 * LARGEST; }

static inline void *take(size_t size) {
  lock();
  uintptr_t data = (uintptr_t)free_lists[size / 16], is_new = -(uintptr_t)(data == 0);
  __asm__("" : "+r"(is_new)); /* Or the compiler turns the masks into a branch. */
  data |= top & is_new;
  /* A random gap. CPython's type cache goes by the addresses of names, and two that collide there
     must not do so in every process. */
  top += (size + (top * salt >> 63) * 16) & is_new;
  free_lists[size / 16] = *(void **)data; /* New memory is zero. */
  unlock();
  *header((void *)data) = size;
  return (void *)data;
}

static void *allocate(void *context, size_t wanted) {
  Allocator *other = context;
  return fits(wanted) ? take(block_size(wanted)) : other->malloc(other->context, wanted);
}

static void *allocate_zeroed(void *context, size_t items, size_t each) {
  Allocator *other = context;
  size_t wanted = items * each; /* Python has checked for overflow. */
  if (!fits(wanted))
    return other->calloc(other->context, items, each);
  return memset(take(block_size(wanted)), 0, wanted);
}

static void release(void *context, void *data) {
  Allocator *other = context;
  if (!is_ours(data)) {
    other->free(other->context, data);
    return;
  }
  void **list = &free_lists[*header(data) / 16];
  lock();
  *(void **)data = *list;
  *list = data;
  unlock();
}

static void *resize(void *context, void *data, size_t wanted) {
  Allocator *other = context;
  if (data == NULL)
    return allocate(context, wanted);
  if (!is_ours(data))
    return other->realloc(other->context, data, wanted);
  size_t room = *header(data) - HEADER;
  if (wanted <= room && 2 * wanted >= room)
    return data;
  void *moved = allocate(context, wanted);
  if (moved != NULL) {
    memcpy(moved, data, wanted < room ? wanted : room);
    release(context, data);
  }
  return moved;
}

/* Call it once, with the GIL. Returns 0, having changed nothing, if no address space is left. */
int drcompile_install_allocator(uint64_t seed) {
  size_t size = (size_t)16 << 30;
  void *region;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  while ((region = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0)) == MAP_FAILED)
    if ((size /= 2) < 64 << 20)
      return 0;
  start = (uintptr_t)region;
  end = start + size;
  top = start + 16 * (1 + seed % 4096);
  salt = seed * 0x9E3779B97F4A7C15 | 1;
#ifdef M_MMAP_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, LARGEST); /* Left alone, it moves with what has been freed. */
#endif
  for (int domain = DOMAIN_MEM; domain <= DOMAIN_OBJ; domain++) {
    PyMem_GetAllocator(domain, &before[domain]);
    PyMem_SetAllocator(
        domain, &(Allocator){&before[domain], allocate, allocate_zeroed, resize, release});
  }
  return 1;
}
