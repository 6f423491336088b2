#pragma once

// Older ones can miscompile a call silently, such as by freeing a lambda inside `co_await` twice.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 16
#error "idem needs GCC 16 or later"
#endif

// An in-memory call passes a Record through half a dozen small functions. With those inlined the record never
// exists in memory and its empty fields cost nothing, which halves the time of the call.
#if defined(__GNUC__) && defined(__OPTIMIZE__)
/// Inlines this function into its callers.
#define IDEM_INLINE __attribute__((always_inline)) inline
/// Inlines everything that this function calls, except what is IDEM_COLD.
#define IDEM_FLATTEN __attribute__((flatten))
/// Keeps a rare path out of its callers.
#define IDEM_COLD __attribute__((noinline, cold))
/// The same for a path that is rare but long, and so is still compiled for speed.
#define IDEM_APART __attribute__((noinline))
#define IDEM_PREFETCH(address) __builtin_prefetch(address)
/// Keeps the compiler from working a pointer out anew from its parts at each use.
#define IDEM_KEEP_WHOLE(pointer) __asm__("" : "+r"(pointer))
#else
#define IDEM_INLINE inline
#define IDEM_FLATTEN
#define IDEM_COLD
#define IDEM_APART
#define IDEM_PREFETCH(address) static_cast<void>(address)
#define IDEM_KEEP_WHOLE(pointer) static_cast<void>(pointer)
#endif
