#include <re2/re2.h>

#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>
#include <map>
#include <set>

#include "onnx/ops/callback.h"
#include "onnx/ops/family.h"

namespace ranvier::onnx {
namespace {

using Inputs = const std::vector<Tensor>&;

Term string_input(const Node& n, size_t index, int least_rank = 0, int most_rank = kMaxRank) {
  const Term x = n.input(index, least_rank, most_rank);
  if (x.dtype() != DType::String) fail("input {} must hold strings, but it holds {}", index, name_of(x.dtype()));
  return x;
}

std::span<StringElement> strings_in(const Tensor& tensor) {
  return {tensor.as<StringElement>(), static_cast<size_t>(tensor.count())};
}

Terms string_concat(const Node& n) {
  const Term a = string_input(n, 0);
  const Term b = string_input(n, 1);
  const Shape shape = map(Fn::Equal, a, b).shape();
  const auto join = [](Inputs inputs, StringPool& strings) {
    const Tensor joined = inputs[0].clone();
    const StringElement* tail = inputs[1].as<StringElement>();
    for (StringElement& head : strings_in(joined))
      head = strings.intern(std::string(text_of(head)).append(text_of(*tail++)));
    return std::vector{joined};
  };
  return {call(n, {a.broadcast(shape), b.broadcast(shape)}, {DType::String}, join)[0].reshape(shape)};
}

Terms regex_full_match(const Node& n) {
  const Term x = string_input(n, 0);
  const auto pattern = std::make_shared<const RE2>(n.text("pattern", ""), RE2::Quiet);
  if (!pattern->ok()) fail("its pattern is not valid RE2 syntax: {}", pattern->error());
  const auto match = [pattern](Inputs inputs, StringPool&) {
    const Tensor matches = Tensor::allocate(DType::Bool, inputs[0].shape);
    std::ranges::transform(strings_in(inputs[0]), matches.as<bool>(),
                           [&](StringElement text) { return RE2::FullMatch(text_of(text), *pattern); });
    return std::vector{matches};
  };
  return {call(n, {x}, {DType::Bool}, match)[0].reshape(x.shape())};
}

// As Python's str.split.
std::vector<std::string_view> split(std::string_view text, const std::string& delimiter, int64_t most_splits) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  std::vector<std::string_view> parts;
  while (true) {
    if (delimiter.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
      if (text.empty()) return parts;
    }
    size_t end = delimiter.empty() ? text.find_first_of(kSpaces) : text.find(delimiter);
    if (std::ssize(parts) == most_splits) end = std::string_view::npos;
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + delimiter.size());
  }
}

Terms string_split(const Node& n) {
  const Term x = string_input(n, 0);
  const auto run = [delimiter = n.text("delimiter", ""), most = n.integer("maxsplit", -1)](Inputs inputs,
                                                                                           StringPool& strings) {
    std::vector<std::vector<std::string_view>> rows;
    Ints counts;
    for (const StringElement text : strings_in(inputs[0]))
      counts.push_back(std::ssize(rows.emplace_back(split(text_of(text), delimiter, most))));
    const int64_t width = counts.empty() ? 0 : *std::max_element(counts.begin(), counts.end());
    const Tensor parts = Tensor::zeros(DType::String, {std::ssize(rows), width});
    for (size_t row = 0; row < rows.size(); ++row) {
      for (size_t i = 0; i < rows[row].size(); ++i) strings_in(parts)[row * width + i] = strings.intern(rows[row][i]);
    }
    return std::vector{parts, flat_tensor(counts)};
  };
  const Terms results = call(n, {x}, {DType::String, DType::Int64}, run);
  return {results[0].reshape(x.shape() + Shape{floor_div(results[0].count(), max(x.count(), 1))}),
          results[1].reshape(x.shape())};
}

// By Unicode's one-to-one mapping, whatever the locale of the process.
std::string with_case(const std::string& text, bool upper) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr) fail("changing the case of text needs the locale C.UTF-8, which this system lacks");
  std::wstring letters(text.size() + 1, 0);
  std::string result(text.size() * MB_LEN_MAX + 1, 0);
  const locale_t before = uselocale(unicode);
  size_t size = std::mbstowcs(letters.data(), text.c_str(), letters.size());
  for (wchar_t& letter : letters) letter = static_cast<wchar_t>(upper ? std::towupper(letter) : std::towlower(letter));
  if (size != SIZE_MAX) size = std::wcstombs(result.data(), letters.c_str(), result.size());
  uselocale(before);
  if (size == SIZE_MAX) fail("a string is not valid UTF-8");
  return result.substr(0, size);
}

Terms string_normalizer(const Node& n) {
  const Term x = string_input(n, 0, 1, 2);
  if (x.rank() == 2) n.shaped(x, {1, x.dim(1)}, "the input");
  const bool exact = n.flag("is_case_sensitive");
  std::set<std::string> stop_words;
  for (const std::string& word : n.texts("stopwords")) stop_words.insert(exact ? word : with_case(word, false));
  const auto run = [=, change = n.choice("case_change_action", {"NONE", "LOWER", "UPPER"})](Inputs inputs,
                                                                                            StringPool& strings) {
    std::vector<StringElement> kept;
    for (const StringElement element : strings_in(inputs[0])) {
      const std::string word(text_of(element));
      if (!stop_words.empty() && stop_words.contains(exact ? word : with_case(word, false))) continue;
      kept.push_back(strings.intern(change == 0 ? word : with_case(word, change == 2)));
    }
    const Tensor words = Tensor::zeros(DType::String, {std::max<int64_t>(std::ssize(kept), 1)});
    std::copy(kept.begin(), kept.end(), words.as<StringElement>());
    return std::vector{words};
  };
  return {call(n, {x}, {DType::String}, run)[0].with_rank(x.rank())};
}

using Gram = std::vector<std::string>;

// The place in the output of each n-gram of the pool. Integers stand as their decimal text.
std::map<Gram, int64_t> pool_of(const Node& n, const Ints& places) {
  std::vector<std::string> items = n.texts("pool_strings");
  for (const int64_t item : n.integers("pool_int64s", {})) items.push_back(std::to_string(item));
  Ints bounds = n.integers("ngram_counts");
  bounds.push_back(std::ssize(items));
  if (bounds[0] < 0 || !std::is_sorted(bounds.begin(), bounds.end())) fail("'ngram_counts' does not fit the pool");
  std::map<Gram, int64_t> pool;
  auto place = places.begin();
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    for (int64_t at = bounds[length - 1]; at + length <= bounds[length]; at += length) {
      if (place == places.end() || *place < 0) fail("'ngram_indexes' does not give each n-gram of the pool a place");
      pool.emplace(Gram(items.begin() + at, items.begin() + at + length), *place++);
    }
  }
  return pool;
}

Terms tf_idf_vectorizer(const Node& n) {
  const Term x = n.input(0, 1, 2);
  const Ints places = n.integers("ngram_indexes");
  const int64_t width =
      places.empty() ? 0 : std::min(*std::max_element(places.begin(), places.end()), kSizeRange.high) + 1;
  const auto count = [=, pool = pool_of(n, places), shortest = n.integer("min_gram_length"),
                      longest = n.integer("max_gram_length"),
                      skips = n.integer("max_skip_count")](Inputs inputs, StringPool&) {
    const int64_t length = inputs[0].shape[1];
    const Tensor counts = Tensor::zeros(DType::Float32, {inputs[0].shape[0], width});
    const std::span<StringElement> items = strings_in(inputs[0]);
    for (int64_t start = 0; start < std::ssize(items); ++start) {
      const int64_t row = start / length;
      for (int64_t skip = 0; skip <= std::min(skips, length); ++skip) {
        Gram gram;
        for (int64_t at = start; at < (row + 1) * length && std::ssize(gram) < longest; at += skip + 1) {
          gram.emplace_back(text_of(items[at]));
          const auto found =
              std::ssize(gram) < shortest || (gram.size() == 1 && skip > 0) ? pool.end() : pool.find(gram);
          if (found != pool.end() && found->second < width) counts.as<float>()[row * width + found->second] += 1;
        }
      }
    }
    return std::vector{counts};
  };
  Term y =
      call(n, {x.with_rank(2).cast(DType::String)}, {DType::Float32}, count)[0].reshape(x.dims(0, -1) + Shape{width});
  const size_t mode = n.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == 1) y = map(Fn::Min, y, y.like(1));
  const std::vector<float> weights = n.reals("weights");
  return {mode == 0 || weights.empty() ? y : y * n.constant(flat_tensor(weights))};
}

constexpr Operator kTextOperators[] = {
    {"RegexFullMatch", 20, regex_full_match},    {"StringConcat", 20, string_concat},
    {"StringNormalizer", 10, string_normalizer}, {"StringSplit", 20, string_split},
    {"TfIdfVectorizer", 9, tf_idf_vectorizer},
};

}  // namespace

std::span<const Operator> text_operators() { return kTextOperators; }

}  // namespace ranvier::onnx
