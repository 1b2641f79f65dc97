// A vector that holds its first few elements inline. A node's operands and a step's ports are such lists, and there are
// so many of them that allocating would be most of the time that a pass, or binding a size, takes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

namespace halfpixel {

// Unlike std::vector's, its elements may move when it does.
template <class T, size_t kInline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() {}  // NOLINT(modernize-use-equals-default): that would clear the storage.
  explicit SmallVector(size_t count, const T& value = T()) { resize(count, value); }
  SmallVector(std::initializer_list<T> items) { assign(items); }
  SmallVector(const std::vector<T>& items) { assign(items); }  // NOLINT(google-explicit-constructor)
  template <std::contiguous_iterator It>
  SmallVector(It first, It last) {
    assign({first, last});
  }
  SmallVector(const SmallVector& other) { assign(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) assign(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    release();
    take(other);
    return *this;
  }
  ~SmallVector() { release(); }

  operator std::vector<T>() const { return {begin(), end()}; }  // NOLINT(google-explicit-constructor)
  bool operator==(const SmallVector& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T& at(size_t i) {
    if (i >= size_) throw std::out_of_range("SmallVector::at");
    return data_[i];
  }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }
  const T& front() const { return data_[0]; }

  void reserve(size_t count) {
    if (count > capacity_) grow(count);
  }
  void resize(size_t count, T value = T()) {
    reserve(count);
    while (size_ < count) data_[size_++] = value;
    size_ = count;
  }
  T& emplace_back(T item) {
    reserve(size_ + 1);
    return data_[size_++] = item;
  }
  void push_back(T item) { emplace_back(item); }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }
  // The items must not be its own.
  template <class It>
  void insert(const T* place, It first, It last) {
    const ptrdiff_t position = place - data_;
    const size_t before = size_;
    std::copy(first, last, std::back_inserter(*this));
    std::rotate(begin() + position, begin() + before, end());
  }
  void insert(const T* place, std::initializer_list<T> items) { insert(place, items.begin(), items.end()); }

 private:
  T* inline_data() { return reinterpret_cast<T*>(storage_); }

  [[gnu::noinline]] void assign(std::span<const T> items) {
    clear();
    reserve(items.size());
    for (const T& item : items) data_[size_++] = item;
  }

  [[gnu::noinline]] void grow(size_t count) {
    const size_t capacity = std::max(count, 2 * capacity_);
    T* larger = std::allocator<T>().allocate(capacity);
    std::copy_n(data_, size_, larger);
    release();
    data_ = larger;
    capacity_ = capacity;
  }

  [[gnu::noinline]] void take(SmallVector& other) {
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, kInline);
    data_ = capacity_ > kInline ? std::exchange(other.data_, other.inline_data()) : inline_data();
    std::memcpy(storage_, other.storage_, sizeof storage_);
  }

  [[gnu::noinline]] void release() {
    if (capacity_ > kInline) std::allocator<T>().deallocate(data_, capacity_);
  }

  T* data_ = inline_data();
  size_t size_ = 0;
  size_t capacity_ = kInline;
  alignas(T) std::byte storage_[kInline * sizeof(T)];
};

}  // namespace halfpixel
