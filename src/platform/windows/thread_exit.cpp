// Destroys a thread's thread_local objects while their memory is still there.
//
// MinGW's g++ keeps them in blocks that the destructor of a pthread key frees, and its runtime destroys them only after
// that (its bug 83562). So this takes the place of that runtime's list. Keys' destructors run in the order in which the
// keys were made, and ours is made on loading, before any thread_local is touched.
#if defined(__MINGW32__) && !defined(__clang__)

#include <pthread.h>

#include <new>
#include <utility>

namespace {

struct Destructor {
  void (*call)(void*);
  void* object;
  Destructor* earlier;
};

pthread_key_t latest_key;

void destroy_all(void* latest) {
  for (auto* next = static_cast<Destructor*>(latest); next != nullptr;) {
    next->call(next->object);
    delete std::exchange(next, next->earlier);
  }
}

[[gnu::constructor(101)]] void make_key() { pthread_key_create(&latest_key, destroy_all); }

}  // namespace

extern "C" int __cxa_thread_atexit(void (*call)(void*), void* object, void* /*binary*/) noexcept {
  auto* earlier = static_cast<Destructor*>(pthread_getspecific(latest_key));
  const auto* latest = new (std::nothrow) Destructor{call, object, earlier};
  return latest != nullptr ? pthread_setspecific(latest_key, latest) : -1;
}

#endif
