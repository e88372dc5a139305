#pragma once

#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <utility>

namespace ranvier {

// A read-only view of elements that lie side by side, as C++20's std::span<const T>.
template <class T>
class Span {
 public:
  Span() = default;
  // A template, so that the shape {0, 3} is never taken for a null pointer and a size.
  template <class Pointer, class = std::enable_if_t<std::is_convertible_v<Pointer, const T*>>>
  Span(Pointer data, std::size_t size) : data_(data), size_(size) {}
  // For arguments only: a braced list lasts until the end of the call.
  Span(std::initializer_list<T> items) : Span(items.begin(), items.size()) {}
  template <class Container, class = std::enable_if_t<
                                 std::is_convertible_v<decltype(std::declval<const Container&>().data()), const T*>>>
  Span(const Container& items) : Span(items.data(), items.size()) {}

  const T* data() const { return data_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  const T& operator[](std::size_t index) const { return data_[index]; }

 private:
  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace ranvier
